"""Hyper-graphs run on concrete states: all that can be reached, or one run at a time."""
