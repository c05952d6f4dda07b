"""The planner, the engines, and the recombination of their results."""
