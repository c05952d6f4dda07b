"""Compiling a graph of sources to sentential decision diagrams on one right-linear vtree."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_, or_
from typing import Any

import numpy as np

from holtzen.inference.circuits import tabulation
from holtzen.inference.engines.sdd.bits import BIT_OPERATORS, Diagram, Word, Words, choose, resized, width_of
from holtzen.inference.engines.sdd.sources import Block, Sources, is_word
from holtzen.inference.protocol import Decline
from holtzen.ir.domain import Domain
from holtzen.ir.node import RANDOM_OPS, WEIGHT_OPS, Node

_FEW = 16
"""Integers with no more joint values than this are simpler by cases than by bits."""

_FAIR_TRIAL = 1_000_000
"""Past this many elements, an order that is on course for twice its budget is given up."""


class Overgrown(Exception):
    pass


def _only_integers(domain: Domain) -> bool:
    return domain.kind == "int" and (isinstance(domain.values, range) or bool not in map(type, domain.values))


def by_bits(node: Node) -> bool:
    """Whether the node is computed on words. Otherwise it has one diagram for each of its values."""
    if node.op == "pick":
        return _only_integers(node.domain) and node.domain.size > _FEW
    return (
        node.op in BIT_OPERATORS
        and all(arg.domain.integral for arg in node.args)
        and (node.domain.kind == "bool" or _only_integers(node.domain))
        and math.prod(arg.domain.size for arg in node.args) > _FEW
    )


def applies_needed(node: Node) -> float:
    """About how many operations on diagrams the node takes."""
    if node.op in ("source", "word"):
        return 1
    if node.op in RANDOM_OPS or node.op in WEIGHT_OPS:
        rows = math.prod(arg.domain.size for arg in node.args)
        return rows * (width_of(node.domain) if is_word(node) else 4 * max(node.domain.size, 1))
    if by_bits(node):
        width = max(width_of(arg.domain) for arg in (node, *node.args) if arg.domain.integral)
        if node.op not in ("mul", "floordiv", "mod"):
            return 6 * width * (len(node.args) - 1 or 1)
        # The middle bits of a product have large diagrams in every order.
        return 6 * width**2 + 3.0 ** min(40, *(arg.domain.size.bit_length() for arg in node.args))
    if not all(arg.domain.listed for arg in node.args):
        raise Decline(f"the operation at line {node.span.line if node.span else '?'} does not work on bits")
    if node.op in ("and", "or", "not"):
        return 1
    sizes = [arg.domain.size for arg in node.args]
    return 2 * (sum(sizes) if node.op == "pick" else math.prod(sizes))


class Diagrams:
    def __init__(self, sources: Sources, blocks: Sequence[Block], most_elements: int) -> None:
        from pysdd.sdd import SddManager, Vtree

        self.sources = sources
        self.blocks = blocks
        self.most_elements = most_elements
        starts = list(itertools.accumulate((block.width for block in blocks), initial=1))
        self.first_variable = dict(zip(blocks, starts, strict=False))
        # PySDD exits the process if a manager has no variables.
        count = max(starts[-1] - 1, 1)
        self.manager = SddManager.from_vtree(Vtree(count, list(range(1, count + 1)), "right"))
        self.true, self.false = self.manager.true(), self.manager.false()
        self.words = Words(self.true, self.false, self._check)
        self.progress = 0.0
        """The share of the operations that are done or under way."""
        self.outputs: list[list[Diagram]] = []
        """For each target, the diagram of each cell and the evidence."""
        self._cases: dict[Node, list[Diagram]] = {}
        self._bits: dict[Node, Word] = {}
        self._truths: dict[Node, Diagram] = {}

    @property
    def elements(self) -> int:
        """All that were ever made, since none is collected: a measure of both work and memory."""
        return int(self.manager.size())

    def _check(self) -> None:
        elements = self.manager.size()
        hopeless = elements > _FAIR_TRIAL and elements > 2 * self.most_elements * self.progress
        if hopeless or elements > self.most_elements:
            raise Overgrown

    def build(self) -> Iterator[None]:
        """Yields after each step, so that several orders can race."""
        evidence, observed = self.true, Counter(self.sources.observations)
        applies = list(map(applies_needed, self.sources.nodes))
        total = sum(applies)
        for node, own in zip(self.sources.nodes, applies, strict=True):
            self.progress += own / total
            self._compile(node)
            if node in observed:
                evidence = evidence & self._truth(node)
            self._check()
            yield
        if any(node.op == "const" and not node.data for node in observed):
            evidence = self.false
        for target in self.sources.targets:
            cells = [evidence]
            for cell in target.cells:
                cells = [self._both(known, case) for known in cells for case in self._case_list(cell)]
                yield
            self.outputs.append(cells)

    def _both(self, a: Diagram, b: Diagram) -> Diagram:
        self._check()
        return a & b

    def _either(self, a: Diagram, b: Diagram) -> Diagram:
        self._check()
        return a | b

    def _compile(self, node: Node) -> None:
        op, args = node.op, node.args
        if op in ("and", "or"):
            self._truths[node] = (and_ if op == "and" else or_)(self._truth(args[0]), self._truth(args[1]))
        elif op == "not":
            self._truths[node] = ~self._truth(args[0])
        elif op == "word":
            bits = range((node.domain.size - 1).bit_length())
            self._bits[node] = [
                *(self.manager.literal(self.first_variable[Block(node, bit)]) for bit in bits),
                self.false,
            ]
        elif op == "source":
            cases, block = [self.true], Block(node, 0)
            for variable in reversed(
                range(self.first_variable[block], self.first_variable[block] + block.width)
            ):
                cases = [self.manager.literal(sign * variable) & case for sign in (-1, 1) for case in cases]
            self._cases[node] = cases[: node.domain.size]
        elif op == "pick":
            self._pick(node)
        elif by_bits(node):
            result = getattr(self.words, op)(*map(self._word, args))
            if node.domain.kind == "bool":
                self._truths[node] = result[0] if isinstance(result, list) else result
            else:
                self._bits[node] = self._trimmed(result, node.domain)
        else:
            grids = np.indices([arg.domain.size for arg in args], sparse=True)
            codes = tabulation.operator_codes(op, [arg.domain for arg in args], grids, node.domain)
            rows = itertools.product(*map(self._case_list, args))
            self._cases[node] = self._gather(node, zip(codes.ravel().tolist(), rows, strict=True))

    def _trimmed(self, word: Word, domain: Domain) -> Word:
        word = resized(word, width_of(domain))
        return [*word[:-1], self.false] if domain.low >= 0 else word

    def _gather(self, node: Node, terms: Iterator[tuple[int, Sequence[Diagram]]] | Any) -> list[Diagram]:
        cases = [self.false] * node.domain.size
        for code, conjuncts in terms:
            cases[code] = self._either(cases[code], reduce(self._both, conjuncts))
        return cases

    def _pick(self, node: Node) -> None:
        selector, *options = node.args
        if node.domain.kind == "bool" and selector.domain.kind == "bool":
            self._truths[node] = choose(
                self._truth(selector), self._truth(options[1]), self._truth(options[0])
            )
            return
        tests = self._case_list(selector)
        if node.domain.kind == "bool":
            self._truths[node] = reduce(
                self._either, map(self._both, tests, map(self._truth, options), strict=True)
            )
        elif by_bits(node):
            words = [resized(self._word(option), width_of(node.domain)) for option in options]
            word = [
                reduce(self._either, map(self._both, tests, column, strict=True))
                for column in zip(*words, strict=True)
            ]
            self._bits[node] = self._trimmed(word, node.domain)
        else:
            terms = (
                (node.domain.position(value), (test, self._equals(option, value)))
                for test, option in zip(tests, options, strict=True)
                for value in (option.domain if option.domain.size < node.domain.size else node.domain).values
                if min(node.domain.position(value), option.domain.position(value)) >= 0
            )
            self._cases[node] = self._gather(node, terms)

    def _truth(self, node: Node) -> Diagram:
        if node.op == "const":
            return self.true if node.data else self.false
        return self._truths[node] if node in self._truths else self._cases[node][1]

    def _equals(self, node: Node, value: Any) -> Diagram:
        if node in self._bits and node not in self._cases:
            return self.words.eq(self._bits[node], self.words.constant(value))
        return self._case_list(node)[node.domain.position(value)]

    def _case_list(self, node: Node) -> list[Diagram]:
        if node.op == "const":
            return [self.true]
        if node not in self._cases:
            if node in self._truths:
                self._cases[node] = [~self._truths[node], self._truths[node]]
            else:
                self._cases[node] = [self._equals(node, value) for value in node.domain.values]
        return self._cases[node]

    def _word(self, node: Node) -> Word:
        if node.op == "const":
            return self.words.constant(int(node.data))
        if node not in self._bits:
            pairs = list(zip(node.domain.values, self._case_list(node), strict=True))
            self._bits[node] = [
                reduce(self._either, (case for value, case in pairs if value >> bit & 1), self.false)
                for bit in range(width_of(node.domain))
            ]
        return self._bits[node]
