"""Boolean programs with their θs solved: reading each θ off its table, and running the program on them."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from holtzen.abstraction.boolean import (
    OPEN,
    Assign,
    BooleanProgram,
    Decision,
    If,
    Step,
    Test,
    decision_tree,
    decisions,
    leaves,
)
from holtzen.abstraction.prover import Cell
from holtzen.abstraction.subquery import Target
from holtzen.inference import tables
from holtzen.inference.planner import Planner
from holtzen.inference.protocol import Table
from holtzen.inference.runs import Scenario, derive
from holtzen.inference.solver import Joint, recombine
from holtzen.ir.domain import BOOLEAN
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node
from holtzen.ir.program import Formula
from holtzen.ir.weights import Weights


class Theta:
    """The chance of one open choice: a table of the probabilities of false and of true."""

    def __init__(self, decision: Decision, joint: Joint) -> None:
        self.decision = decision
        self.joint = joint
        self.name = ""


def open_decisions(program: BooleanProgram) -> dict[Decision, Target]:
    return {
        decision: Target((decision.guard, *decision.conditions.values(), decision.target))
        for decision in decisions(program.steps)
        if OPEN in decision.cells.values()
    }


def _in_cell(cell: Cell, table: Table) -> Table:
    index = (-1, *map(int, cell))
    densities = np.broadcast_to(table.densities, table.log_weights.shape)[index]
    return Table(
        table.log_weights[index], 0.0, densities, None if table.fractions is None else table.fractions[index]
    )


def _conditional(cell: Cell, table: Table) -> Table:
    row = _in_cell(cell, table)
    logs, total, _ = tables.shares(row, (0,))
    # A scenario in which the cell is empty never reads its θ.
    return Table(
        np.where(total > -np.inf, logs, np.log(0.5)),
        0.0,
        np.zeros((2, 1), int),
        tables.exact_probabilities(row),
    )


class SolvedProgram:
    def __init__(self, program: BooleanProgram, joints: dict[Decision, Joint], estimate: Scenario) -> None:
        self.program = program
        self.trees = {
            decision: decision_tree(
                list(decision.conditions), _cells(decision, joints.get(decision), estimate)
            )
            for decision in decisions(program.steps)
        }
        found = (leaf for tree in self.trees.values() for leaf in leaves(tree) if isinstance(leaf, Theta))
        self.thetas = list(dict.fromkeys(found))
        self.certain = {
            decision: joints[decision]
            for decision, tree in self.trees.items()
            if decision in joints and Theta not in map(type, leaves(tree))
        }
        """The tables of the choices that turned out not to be open."""

    def probabilities(self, planner: Planner, formulas: Sequence[Formula]) -> list[Joint]:
        """The table of each formula over the predicates' final values."""
        runner = _Runner(self)
        variables: dict[str, Node] = {}
        runner.run(self.program.steps, variables, TRUE)
        # Each stands for any Boolean, so that its table has both cells even if the formula is constant.
        values = {runner.graph.nondet(): runner.formula(formula, variables) for formula in formulas}
        targets = [Target((node,)) for node in values]
        return recombine(planner, targets, values, runner.observations, runner.slots, pure=True)


def _cells(decision: Decision, joint: Joint | None, estimate: Scenario) -> dict[Cell, Hashable]:
    if joint is None:
        return dict(decision.cells)
    table, settled = estimate(joint), not any(run.has_unseen_cells for run in joint.sampled)
    cells: dict[Cell, Hashable] = {}
    equal: dict[Hashable, Theta] = {}
    for cell, verdict in decision.cells.items():
        logs = tables.shares(_in_cell(cell, table), (0,))[0][:, 0]
        if settled and logs.max() == -np.inf:
            continue
        if verdict != OPEN or (settled and logs.min() == -np.inf):
            cells[cell] = verdict if verdict != OPEN else bool(logs[1] > -np.inf)
            continue
        theta = Theta(decision, derive(partial(_conditional, cell), joint))
        likeness = cell if joint.sampled else tuple(f"{value:.13g}" for value in logs)
        cells[cell] = equal.setdefault(likeness, theta)
    return cells


class _Runner:
    """Turns a Boolean program into a graph, with a slot for each θ."""

    def __init__(self, solved: SolvedProgram) -> None:
        self.trees = solved.trees
        self.graph = Graph()
        self.observations: list[Node] = []
        self.slots = {Weights((2,)): theta.joint for theta in solved.thetas}
        flips = (self.graph.weighted(slot, (), BOOLEAN) for slot in self.slots)
        self.flips = dict(zip(solved.thetas, flips, strict=True))

    def run(self, steps: Sequence[Step], variables: dict[str, Node], guard: Node) -> None:
        graph = self.graph
        for step in steps:
            value = self._value(self.trees[step.value], variables)
            if isinstance(step, Assign):
                variables[step.name] = value
            elif isinstance(step, If):
                taken = dict(variables)
                self.run(step.then, taken, graph.apply("and", guard, value))
                self.run(step.otherwise, variables, graph.apply("and", guard, graph.negate(value)))
                variables.update(
                    {
                        name: graph.select(value, node, variables.get(name, FALSE))
                        for name, node in taken.items()
                    }
                )
            else:
                self.observations.append(graph.apply("or", graph.negate(guard), value))

    def _value(self, tree: Any, variables: dict[str, Node]) -> Node:
        if isinstance(tree, Test):
            return self.graph.select(
                variables[tree.name], self._value(tree.yes, variables), self._value(tree.no, variables)
            )
        return self.flips[tree] if isinstance(tree, Theta) else self.graph.node(tree)

    def formula(self, formula: Formula, variables: dict[str, Node]) -> Node:
        if isinstance(formula, str):
            return variables[formula]
        parts = [self.formula(part, variables) for part in formula[1:]]
        if formula[0] == "not":
            return self.graph.negate(parts[0])
        return self.graph.all_of(parts) if formula[0] == "and" else self.graph.any_of(parts)
