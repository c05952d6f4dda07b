"""Predicates, the prover, Boolean programs, and the cuts that split a graph into sub-queries."""
