"""Readers for programs and data, and the partial evaluator that turns a program into a graph."""
