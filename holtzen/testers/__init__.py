"""Equivalence of programs, samplers of formulas, and tests of those samplers."""
