"""The weight of a plate, for a batch of values of its arguments."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from holtzen.ir import arrays
from holtzen.ir.distributions import NUMPY, Backend
from holtzen.ir.linear import linear_form, linear_parts
from holtzen.ir.node import Node, ancestors
from holtzen.ir.plate import Plate
from holtzen.ir.tape import Kernel
from holtzen.ir.weights import Array

_CACHED_ENTRIES = 32_768

Values = dict[Node, Any]
"""Each has the axes (rows, batch), either of which may have length 1."""


class _Predictor(NamedTuple):
    """A sum, as `design @ coefficients` plus the terms that do not split into a row's and a shared factor."""

    design: Array
    coefficients: list[Node | None]
    others: dict[Node, float]


class PlateEvaluator:
    """Its kernels take the plate's arguments as an array (group, arguments, batch)."""

    def __init__(self, plate: Plate) -> None:
        self._plate = plate
        self._rows = len(next(iter(plate.columns.values())))
        self._densities = [arrays.density_kernel(node) for node in plate.densities]
        self._guards = [node.args[0] for node in plate.densities if node.data.continuous]
        roots = [*self._guards, *(operand for _, operands in self._densities for operand in operands)]
        self._fixed: Values = {
            node: np.asarray(column, float)[:, None] for node, column in plate.columns.items()
        }
        self._shared: dict[Node, None] = dict.fromkeys(plate.parameters)
        with np.errstate(all="ignore"):
            self._classify(roots)
        self._predictors: dict[Node, _Predictor] = {}
        self._mixed = self._schedule(roots)
        self.entries = self._rows * (len(self._mixed) + 2 * len(self._densities))
        self.fixed_count: float | None = None
        if all(guard in self._fixed for guard in self._guards):
            self.fixed_count = float(sum(self._fixed[guard].mean() for guard in self._guards) * self._rows)
            self.fixed_count = float(round(self.fixed_count))

    def _classify(self, roots: list[Node]) -> None:
        """Compute what only the data decides, and note what all rows share."""
        nodes = ancestors(roots)
        constants = [
            own for own in (*roots, *(arg for node in nodes for arg in node.args)) if own.op == "const"
        ]
        self._fixed.update({node: np.full((1, 1), node.data, float) for node in constants})
        for node in nodes:
            if node.args and all(arg in self._fixed for arg in node.args):
                self._fixed[node] = _apply(NUMPY, node, self._fixed.__getitem__)
            elif node.args and all(arg in self._shared or arg.op == "const" for arg in node.args):
                self._shared[node] = None

    def _schedule(self, roots: list[Node]) -> list[Node]:
        needed, mixed = set(roots), []
        for node in reversed(ancestors(roots, self._fixed.keys() | self._shared.keys())):
            if node in needed:
                mixed.append(node)
                if node.domain.kind == "real" and linear_parts(node):
                    self._predictors[node] = self._predictor(node)
                needed.update(self._predictors[node].others if node in self._predictors else node.args)
        return mixed[::-1]

    def _predictor(self, node: Node) -> _Predictor:
        constant, terms = linear_form(node)
        columns: dict[Node | None, Any] = {None: constant}
        others = {}
        for term, scale in terms.items():
            factors = term.args if term.op == "mul" and term not in self._shared else (term,)
            shared = [factor for factor in factors if factor in self._shared]
            fixed = [self._fixed[factor] for factor in factors if factor in self._fixed]
            if len(shared) > 1 or len(shared) + len(fixed) < len(factors):
                others[term] = scale
            else:
                key = shared[0] if shared else None
                columns[key] = columns.get(key, 0) + scale * np.prod(np.broadcast_arrays(1.0, *fixed), axis=0)
        design = np.hstack([np.broadcast_to(column, (self._rows, 1)) for column in columns.values()])
        return _Predictor(design, list(columns), others)

    def log_weight(self, b: Backend, arguments: Any) -> Any:
        return b.xp.maximum(self._total(b, arguments, self._densities), arrays.LOG_ZERO)

    def count(self, b: Backend, arguments: Any) -> Any:
        return self._total(
            b, arguments, [((arrays.OPERATIONS["float"],), (guard,)) for guard in self._guards]
        )

    def _total(self, b: Backend, arguments: Any, terms: Sequence[tuple[Kernel, tuple[Node, ...]]]) -> Any:
        group, _, batch = arguments.shape
        result = b.xp.zeros(group * batch)
        for rows, value in self._chunks(b, b.xp.moveaxis(arguments, 1, 0).reshape(-1, 1, group * batch)):
            for kernel, operands in terms:
                result = result + arrays.total_over_rows(b, kernel, list(map(value, operands)), rows)
        return result.reshape(group, batch)

    def _chunks(self, b: Backend, arguments: Any) -> Iterator[tuple[int, Callable[[Node], Any]]]:
        """Some rows at a time, to bound the memory: how many, and each node's values on them."""
        values: Values = dict(zip(self._plate.parameters, arguments, strict=False))
        rows = slice(None)

        def value(node: Node) -> Any:
            found = values[node] if node in values else self._fixed[node]
            return found if node in values or len(found) == 1 else found[rows]

        for node in self._shared:
            if node.args:
                values[node] = _apply(b, node, value)
        ones = b.xp.ones_like(arguments[0])
        coefficients = {
            node: b.xp.concatenate([values[own] if own else ones for own in predictor.coefficients])
            for node, predictor in self._predictors.items()
        }
        fitting = int(np.clip(_CACHED_ENTRIES // ones.size, 16, arrays.MOST_TOTALLED_ROWS))
        step = fitting if b.xp is np else self._rows
        for start in range(0, self._rows, step):
            rows = slice(start, start + step)
            for node in self._mixed:
                if predictor := self._predictors.get(node):
                    rest = (scale * value(term) for term, scale in predictor.others.items())
                    values[node] = sum(rest, predictor.design[rows] @ coefficients[node])
                else:
                    values[node] = _apply(b, node, value)
            yield min(step, self._rows - start), value


def _apply(b: Backend, node: Node, value: Callable[[Node], Any]) -> Any:
    operands = list(map(value, node.args))
    if node.op != "pick":
        return arrays.OPERATIONS[node.op](b, *operands).astype("float64")
    values = node.args[0].domain.values
    position = b.xp.searchsorted(np.array(values, float), operands[0])
    return arrays.pick(b, position, b.xp.stack(b.xp.broadcast_arrays(*operands[1:]), axis=1))


@lru_cache(maxsize=8)
def plate_evaluator(plate: Plate) -> PlateEvaluator:
    return PlateEvaluator(plate)


def plate_log_weights(plate: Plate, arguments: Sequence[Array]) -> tuple[Array, Array]:
    """The log weight and the count of density factors, at each entry of the broadcast arguments."""
    stacked = np.array(np.broadcast_arrays(*arguments, 0.0), float)
    flat, evaluator = stacked.reshape(1, len(stacked), -1), plate_evaluator(plate)
    with np.errstate(all="ignore"):
        logs = evaluator.log_weight(NUMPY, flat).reshape(stacked.shape[1:])
        fixed = evaluator.fixed_count
        counts = (
            evaluator.count(NUMPY, flat).reshape(logs.shape) if fixed is None else np.full(logs.shape, fixed)
        )
    return np.where(logs > arrays.LOG_NEGLIGIBLE, logs, -np.inf), np.rint(counts).astype(np.int64)
