"""Each kind of query, and how its answer follows from solved tables."""

import math
from collections.abc import Sequence

from holtzen.inference.questions.base import LogEvidence, Probability, Question
from holtzen.inference.questions.finite import MOST_LISTED_MODES, Distribution, Mode, WideMode, cells_for
from holtzen.inference.questions.moments import Moment, Spread
from holtzen.ir.node import Node
from holtzen.ir.program import Query


def question_for(query: Query, tolerance: float, evidence: Sequence[Node]) -> Question:
    if query.kind in ("mean", "variance"):
        return Moment(query, tolerance, evidence)
    if query.kind == "map":
        return (
            WideMode if math.prod(node.domain.size for node in cells_for(query)) > MOST_LISTED_MODES else Mode
        )(query, tolerance)
    if query.kind == "distribution":
        return (Spread if len(query.nodes) == 1 and not query.nodes[0].domain.listed else Distribution)(
            query, tolerance
        )
    return (Probability if query.kind == "probability" else LogEvidence)(query, tolerance)
