"""Solvers for the equations that states give."""
