"""Reliability of a directed grid, with the links summed out by hand along a moving frontier."""

import numpy as np


def reliability(right, down, xp=np):
    """`right` (n, n - 1) and `down` (n - 1, n) hold each link's chance of working; `xp` is NumPy or JAX's."""
    size = len(right)
    # Axis j of the frontier says whether the latest node of column j is reached.
    reached = np.indices((2,) * size, sparse=True)
    frontier = np.zeros((2,) * size)
    frontier[(1,) + (0,) * (size - 1)] = 1
    for i, j in list(np.ndindex(size, size))[1:]:
        missed = (1 - down[i - 1, j] * reached[j] if i else 1) * (
            1 - right[i, j - 1] * reached[j - 1] if j else 1
        )
        outcomes = [(frontier * chance).sum(axis=j) for chance in (missed, 1 - missed)]
        frontier = xp.stack(outcomes, axis=j)
    return frontier[..., 1].sum()


def uniform_reliability(size, up):
    return reliability(np.full((size, size - 1), up), np.full((size - 1, size), up))
