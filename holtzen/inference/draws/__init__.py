"""Draws from the posterior: exact ones where that is possible, and resampled ones otherwise."""
