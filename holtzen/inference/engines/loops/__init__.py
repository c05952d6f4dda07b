"""Loops and recursion, by their states. This is the face of `analysis` among the engines."""

from contextlib import suppress

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.analysis.bounds import logarithm
from holtzen.analysis.domains.bayes import Solved
from holtzen.analysis.findings import NEGLIGIBLE
from holtzen.analysis.states.listing import Unlisted
from holtzen.inference.engines.loops.readout import Readout
from holtzen.inference.protocol import Bid, Budget, Decline, Solution, Table

_WORK_PER_TRANSITION = 3
_NARROW = 1e-9


class Loops:
    name = "loops"

    def bid(self, subquery: SubQuery) -> Bid:
        """Only the states can show how many there are, so this does the work."""
        readout = Readout(subquery)
        with suppress(Unlisted, OverflowError):
            for reached in readout.analysis.explorations(readout.graph):
                space = reached.space
                if tables := reached.solve(lambda solved: _tables(readout, solved)):
                    work = 1000 + _WORK_PER_TRANSITION * len(space.targets)
                    return Bid("exact" if space.is_exact else "numeric", work, space.extent, tables)
        raise Decline(readout.analysis.obstacle or "too many of its runs are unexplored")

    def solve(self, subquery: SubQuery, bid: Bid, budget: Budget) -> Solution:
        return [bid.plan]


def _tables(readout: Readout, solved: Solved) -> list[Table] | None:
    exits, _, _, unexplored = solved.endings
    exact = solved.dtype is object
    with np.errstate(divide="ignore"):
        logs = np.array(list(map(logarithm, exits)) if exact else np.log(exits), float)
    tables = readout.tables(solved.results, logs, exits if exact and not unexplored else None)
    if solved.space.is_complete:
        return tables
    # What is unexplored must be small beside every cell, since later evidence may single one out.
    for table in tables:
        weights = np.exp(np.asarray(table.log_weights))
        room = (
            _NARROW * weights.min()
            if weights.all() and table.means is None and not readout.weights
            else NEGLIGIBLE * weights[weights > 0].min(initial=weights.max())
        )
        if not unexplored <= max(room, 1e-280):
            return None
    readout.require_moments()
    return tables
