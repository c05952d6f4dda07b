"""Building the Boolean program.

Each decision is conditional on its guards, the evidence so far, and the current value of every predicate that
it is not independent of. By the chain rule, each step then keeps the joint distribution of the predicates exact,
whichever predicates they are.
"""

import itertools
from collections.abc import Mapping, Sequence

from holtzen.abstraction.boolean import (
    Assign,
    BooleanProgram,
    Decision,
    If,
    Observe,
    Step,
    cells_from,
    copy_of,
)
from holtzen.abstraction.prover import Prover
from holtzen.ir.errors import Span
from holtzen.ir.graph import Graph
from holtzen.ir.node import FALSE, TRUE, Node, ancestors, components, is_soft
from holtzen.ir.printer import describe
from holtzen.ir.program import Assume, Program, Query, Update

MOST_CONDITIONS = 10
_MOST_CELLS = 20_000
_MOST_STEPS_TIMES_NODES = 1_000_000
_MOST_FOUND = 6
_MOST_FACTS = 50
_DEEPEST_NESTING = 50


class _TooFine(Exception):
    """The abstraction would have too many cells."""


class Abstractor:
    def __init__(self, program: Program, prover: Prover, keep_observes: bool = False) -> None:
        """With `keep_observes`, even evidence that only a density can express stays in its place."""
        self.program = program
        self.prover = prover
        self.evidence = [observation.holds for observation in program.observations]
        self.keep_observes = keep_observes

    def abstract(self, queries: Sequence[Query]) -> BooleanProgram:
        """A program that ends with the user's predicates and the queries' atoms, or as many as are affordable."""
        program = self.program
        atoms = {name: (node, query.span) for query in queries for name, node in query.atoms.items()}
        if not program.statements:
            return _Builder(self, []).finish(atoms, search=True)
        final = {name: (node, program.statements[-1].span) for name, node in program.predicates.items()}
        try:
            return self._step_by_step(atoms)
        except _TooFine:
            note = (
                "The program is too large for these predicates to follow each statement, so it is one step."
            )
        try:
            return _Builder(self, [note]).finish(final | atoms, search=False)
        except _TooFine:
            note = f"More than {MOST_CONDITIONS + 1} predicates depend on each other, so only the query's are kept."
        return _Builder(self, [note]).finish(atoms, search=True)

    def _step_by_step(self, atoms: Mapping[str, tuple[Node, Span]]) -> BooleanProgram:
        updates = [step for step in self.program.statements if isinstance(step, Update)]
        nodes = ancestors(
            [*self.evidence, *(node for step in updates for node in (*step.guards, *step.values.values()))]
        )
        assumptions = [step for step in self.program.statements if isinstance(step, Assume)]
        in_place = len(assumptions) == len(self.evidence) and (
            self.keep_observes
            or not (
                any(map(is_soft, ancestors(self.evidence)))
                or len(assumptions) * len(nodes) > _MOST_STEPS_TIMES_NODES // 20
            )
        )
        steps = (
            [step for step in self.program.statements if isinstance(step, Update | Assume)]
            if in_place
            else updates
        )
        if len(steps) * len(nodes) > _MOST_STEPS_TIMES_NODES or any(
            len(s.guards) > _DEEPEST_NESTING for s in steps
        ):
            raise _TooFine
        builder = _Builder(self, [], in_place)
        builder.follow(steps, self.program.predicates)
        return builder.finish(
            {name: atom for name, atom in atoms.items() if name not in builder.current}, search=False
        )


class _Builder:
    def __init__(self, owner: Abstractor, notes: list[str], in_place: bool = False) -> None:
        self.owner = owner
        self.graph = Graph()
        self.notes = notes
        self.steps: list[Step] = []
        self.current: dict[str, Node] = {}
        self.seen = 0 if in_place else len(owner.evidence)
        self.proving = bool(owner.program.statements) or owner.keep_observes
        self._cells = 0
        self._in_place = in_place
        if self.seen:
            notes.append("Each choice is conditional on all the evidence.")

    def follow(self, statements: Sequence[Update | Assume], predicates: Mapping[str, Node]) -> None:
        first = {
            name: step for step in reversed(statements) if isinstance(step, Update) for name in step.values
        }
        for name in {**predicates, **first}:
            if name not in first or first[name].guards:
                span = first[name].span if name in first else self.owner.program.statements[0].span
                self.steps += self._assign({name: FALSE if name in first else predicates[name]}, TRUE, span)
        self.steps += self._block(statements, 0, TRUE)

    def _block(self, statements: Sequence[Update | Assume], depth: int, guard: Node) -> list[Step]:
        steps: list[Step] = []
        for condition, group in itertools.groupby(
            statements, lambda step: _positive(step.guards[depth:][:1])
        ):
            if condition:
                steps += self._branches(condition, list(group), depth, guard)
                continue
            for step in group:
                if isinstance(step, Update):
                    steps += self._assign(step.values, guard, step.span)
                else:
                    steps.append(Observe(self._decide(step.condition, self.current, guard, step.span)))
                    self.seen += 1
        return steps

    def _branches(
        self, condition: Node, statements: list[Update | Assume], depth: int, guard: Node
    ) -> list[Step]:
        runs = [list(run) for _, run in itertools.groupby(statements, lambda step: step.guards[depth])]
        steps: list[Step] = []
        for first, second in zip(runs[::2], [*runs[1::2], []], strict=False):
            test = first[0].guards[depth]
            decision = self._decide(test, self.current, guard, condition.span or first[0].span)
            before = dict(self.current)
            then = self._block(first, depth + 1, self.graph.apply("and", guard, test))
            after, self.current = self.current, dict(before)
            otherwise = self._block(
                second, depth + 1, self.graph.apply("and", guard, self.graph.negate(test))
            )
            self.current = {name: self.graph.select(test, after[name], self.current[name]) for name in before}
            steps.append(If(decision, then, otherwise))
        return steps

    def _assign(self, values: Mapping[str, Node], guard: Node, span: Span) -> list[Step]:
        """One statement's updates. A later one may read what an earlier one overwrote, through a copy."""
        steps: list[Step] = []
        copies: dict[str, Node] = {}
        for place, (name, node) in enumerate(values.items()):
            decision = self._decide(node, self.current | copies, guard, span)
            old = self.current.get(name, FALSE)
            later = list(values.values())[place + 1 :]
            if later and old.op != "const" and self._related(later, {name: old}, guard):
                copies[f"{name}, before"] = old
                steps.append(Assign(f"{name}, before", copy_of(name, old, span)))
            steps.append(Assign(name, decision))
            self.current[name] = node
        return steps

    def finish(self, atoms: Mapping[str, tuple[Node, Span]], search: bool) -> BooleanProgram:
        for name, (node, span) in atoms.items():
            for part in self._cuts(node) if search else []:
                text = describe(part, self.owner.program.names)
                if part not in self.current.values():
                    text += "'" * sum(other.rstrip("'") == text for other in (*self.current, *atoms))
                    self.steps += self._assign({text: part}, TRUE, part.span or span)
                    self.proving = True
            self.steps += self._assign({name: node}, TRUE, span)
        return BooleanProgram(self.steps, self.notes)

    def _cuts(self, atom: Node) -> list[Node]:
        """Predicates that split an atom between independent parts of the program."""
        program = self.owner.program
        if not program.soft or program.calls or len(self.current) + _MOST_FOUND > MOST_CONDITIONS:
            return []
        from holtzen.abstraction.separation import found_predicates, separate

        parts = found_predicates(separate(self.graph, [atom])[0], _MOST_FOUND)
        partition = components(ancestors([*parts, *self.owner.evidence]))
        return parts if len({partition.find(part) for part in parts}) > 1 else []

    def _related(self, targets: Sequence[Node], known: Mapping[str, Node], guard: Node) -> dict[str, Node]:
        """The predicates that are linked to a target, through draws, the guard, the evidence or each other."""
        if not known:
            return {}
        partition = components(
            ancestors([*targets, guard, *known.values(), *self.owner.evidence[: self.seen]])
        )
        homes = {partition.find(target) for target in targets if target.op != "const"}
        return {name: node for name, node in known.items() if partition.find(node) in homes}

    def _facts(self) -> list[Node]:
        """The latest evidence. Z3's reals and an engine's floats could disagree on any that is not in place."""
        return self.owner.evidence[: self.seen][-_MOST_FACTS:] if self._in_place else []

    def _decide(self, target: Node, known: Mapping[str, Node], guard: Node, span: Span) -> Decision:
        if target.op == "const":
            return Decision(target, {}, guard, self.seen, {(): bool(target.data)}, span)
        conditions = self._related([target], known, guard)
        self._cells += 1 << len(conditions)
        if len(conditions) > MOST_CONDITIONS or self._cells > _MOST_CELLS:
            raise _TooFine
        possible = None
        if self.proving:
            possible = self.owner.prover.possible_cells(
                [*conditions.values(), target], [guard, *self._facts()]
            )
        return Decision(target, conditions, guard, self.seen, cells_from(len(conditions), possible), span)


def _positive(guards: Sequence[Node]) -> Node | None:
    return next((guard.args[0] if guard.op == "not" else guard for guard in guards), None)
