"""The benchmarks themselves, one module per suite."""
