"""Many questions to one model: circuits that are kept, and batches of evidence."""
