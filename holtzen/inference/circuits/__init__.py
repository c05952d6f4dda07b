"""Arithmetic circuits: their construction from finite graphs, and their evaluation."""
