"""Engines that users write: helpers for their authors, and the checks that they run under."""
