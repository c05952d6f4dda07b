"""Queries about programs with loops, recursion or an adversary."""
