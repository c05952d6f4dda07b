"""Reparameterising the lower levels of hierarchical models, each draw as far as its own data call for."""

from collections.abc import Collection, Sequence

import numpy as np

from holtzen.abstraction.subquery import SubQuery
from holtzen.inference.integrand import Integrand
from holtzen.inference.montecarlo.sources import Guide
from holtzen.ir.node import RANDOM_OPS, WEIGHT_OPS, Node, ancestors
from holtzen.ir.weights import Array

_FEWEST_GUIDED = 4
_MONOTONE = frozenset({"add", "sub", "neg", "float", "exp", "log", "sqrt", "tanh", "mul", "div", "pick"})
_PROBES_AT_ONCE = 256


def guidable(
    coordinates: Sequence[Node], observations: Sequence[Node], mixed: Collection[Node]
) -> list[Node]:
    """The normal draws with random parameters whose likelihood has one peak. A guide would hide any other."""
    normal = [draw for draw in coordinates if draw.op == "draw" and draw.data.name == "normal"]
    lower = {draw: None for draw in normal if any(arg.op != "const" for arg in draw.args)}
    if len(lower) < _FEWEST_GUIDED or any(
        draw.domain.kind != "real" or draw in mixed for draw in coordinates
    ):
        return []
    nodes, moved, wild = ancestors(observations), set(lower), set[Node]()
    for node in nodes:
        if node.op not in RANDOM_OPS and not moved.isdisjoint(node.args):
            moved.add(node)
    for node in reversed(nodes):
        if node.op not in RANDOM_OPS and (node in wild or node in mixed or not _keeps_one_peak(node, moved)):
            wild.update(node.args)
    return [draw for draw in lower if draw not in wild]


def _keeps_one_peak(node: Node, moved: set[Node]) -> bool:
    if node.op in WEIGHT_OPS:
        densities = node.data.densities if node.op == "plate" else [node]
        return all(own.op == "density" and own.data.tails != "power" for own in densities)
    return node.op in _MONOTONE and not (node.op in ("mul", "div") and moved.issuperset(node.args))


class Likelihood:
    """The weight of the observations as a function of the draws' own values."""

    def __init__(self, observations: Sequence[Node], summed: Collection[Node], coordinates: Sequence[Node]):
        weights = [node for node in observations if node.op in WEIGHT_OPS]
        self._integrand = Integrand(SubQuery((), weights), summed, priors=False)
        places = {draw: place for place, draw in enumerate(coordinates)}
        self._inputs = [places[draw] for draw in self._integrand.draws]

    def fit(self, guide: Guide, values: Array, spreads: Array) -> float:
        """Match each draw's slope and curvature at `values`, over a step of its spread. Gives the work done."""
        values, spreads, draws = values[self._inputs], spreads[self._inputs], self._integrand.draws
        probed = [place for place, draw in enumerate(draws) if draw in guide.places]
        for start in range(0, len(probed), _PROBES_AT_ONCE):
            own = probed[start : start + _PROBES_AT_ONCE]
            steps = np.zeros((len(values), len(own)))
            steps[own, np.arange(len(own))] = step = spreads[own]
            logs = self._integrand(values[:, None] + np.hstack([steps, -steps, 0 * steps[:, :1]])).log_weights
            (up, down), middle = logs[:-1].reshape(2, -1), logs[-1]
            with np.errstate(all="ignore"):
                precision = np.maximum((2 * middle - up - down) / step**2, 0)
                # Far out a likelihood can be almost straight, and its parabola would overshoot.
                slope = np.clip(
                    (up - down) / (2 * step),
                    -4 * precision * step - 1 / step,
                    4 * precision * step + 1 / step,
                )
                terms = np.array([precision, slope + precision * values[own]])
            guide.terms[:, [guide.places[draws[place]] for place in own]] = np.where(
                np.isfinite(terms).all(axis=0) & (precision > 0), terms, 0
            )
        return self._integrand.work(2 * len(probed))
