"""Whether two programs have the same distribution."""
