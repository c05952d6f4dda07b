"""Whether a coarse solution and a finer one agree closely enough for the finer to count as `numeric`."""

import numpy as np

from holtzen.inference.protocol import Table

_TOLERANCE = 2e-7
_NEAR_ZERO = 1e-3
"""A mean that is smaller than this share of the deviation is held to the precision of that share."""


def agree(coarse: Table, fine: Table) -> bool:
    met = fine.log_weights > -np.inf
    if np.any(met != (coarse.log_weights > -np.inf)):
        return False
    gaps = [np.abs(fine.log_weights - coarse.log_weights + (fine.log_scale - coarse.log_scale))]
    if fine.means is not None and fine.variances is not None:
        size = np.maximum(np.abs(fine.means), _NEAR_ZERO * np.sqrt(fine.variances))
        gaps.append(np.abs(fine.means - coarse.means) / np.maximum(size, 1e-300))
        gaps.append(np.abs(fine.variances - coarse.variances) / np.maximum(fine.variances, 1e-300))
    return all(np.all(gap[met] < _TOLERANCE) for gap in map(np.asarray, gaps))
