"""Whole-process timings of holtzen beside its peers. Run `python -m benchmarks --help`."""
