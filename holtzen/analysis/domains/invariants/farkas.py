"""Unknown coefficients such that polynomials are at least 0 on polyhedra.

By Farkas' lemma each must be a constant plus multiples of the polyhedron's forms, none negative; a quadratic may also
use their products. Z3 finds the multiples, and nothing is believed until they have been multiplied out here.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from holtzen.analysis.bounds import Number
from holtzen.analysis.domains.invariants.polyhedra import Budget
from holtzen.analysis.domains.invariants.polynomials import Facts, Monomial, Poly, atom, constant, ratio

_RESOURCE_LIMIT = 700_000
"""Z3's own count of work."""
_MOST_MILLISECONDS = 4_000
"""That count misses the cost of very long fractions."""
_COST_OF_GIVING_UP = 400_000
_MOST_UNKNOWNS = 6_000


class LinearProgram:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._count = 0
        self.obligations: dict[tuple[Facts, Poly], None] = {}

    def unknown(self) -> Poly:
        self._count += 1
        return atom(-self._count)

    def template(self, symbols: Iterable[int], squared: Iterable[int] = ()) -> Poly:
        pairs = itertools.combinations_with_replacement(sorted(squared), 2)
        monomials = [(), *((own,) for own in sorted(symbols)), *pairs]
        self._budget.spend(10 * len(monomials))
        self._count += len(monomials)
        return Poly({(place - self._count, *own): 1 for place, own in enumerate(monomials)})

    def require(self, facts: Facts, poly: Poly) -> None:
        """That the polynomial is at least 0 wherever the facts hold."""
        self.obligations[facts, poly] = None

    def solve(self, least: Poly | None = None) -> dict[int, Poly] | None:
        """Checked values of the unknowns, with `least` as small as Z3 can make it."""
        first = self._count
        if first > _MOST_UNKNOWNS:
            return None
        remainders = []
        for facts, poly in self.obligations:
            if facts and self._budget.polyhedron(facts).is_empty:
                continue
            terms = dict(poly.terms)
            for form in self._nonnegative(facts, poly):
                self._count += 1
                terms.update({(-self._count, *own): -scale for own, scale in form.terms.items()})
            remainders.append(Poly(terms))
            self._budget.spend(4 * len(terms))
            if self._count > _MOST_UNKNOWNS:
                return None
        numbers = _optimum(remainders, first, self._count, least, self._budget)
        if numbers is None or any(numbers[-own] < 0 for own in range(first + 1, self._count + 1)):
            return None
        values = {own: constant(number) for own, number in numbers.items()}
        left = (own.substituted(values) for own in remainders)
        return values if all(own.is_constant and own.offset >= 0 for own in left) else None

    def _nonnegative(self, facts: Facts, poly: Poly) -> list[Poly]:
        if not poly.symbols:
            return []
        forms = self._budget.polyhedron(facts).forms_about(poly.symbols)
        squared = squared_symbols([poly])
        factors = [own for own in forms if not squared.isdisjoint(own.symbols)]
        products = [a * b for a, b in itertools.combinations_with_replacement(factors, 2)]
        return [*forms, *products, *(atom(own) * atom(own) for own in sorted(squared))]


def squared_symbols(polys: Iterable[Poly]) -> set[int]:
    return {
        symbol for poly in polys for own in poly.terms if len(own) > 1 and own[-2] > 0 for symbol in own[-2:]
    }


def coefficients(poly: Poly) -> dict[Monomial, Poly]:
    """For each monomial in the program's symbols, its coefficient as an affine form in the unknowns."""
    found: dict[Monomial, dict[Monomial, Number]] = defaultdict(dict)
    for own, scale in poly.terms.items():
        split = int(bool(own) and own[0] < 0)
        found[own[split:]][own[:split]] = scale
    return {own: Poly(terms) for own, terms in found.items()}


def _optimum(
    remainders: list[Poly], first: int, count: int, least: Poly | None, budget: Budget
) -> dict[int, Number] | None:
    lines = [f"(declare-const u{own} Real)" for own in range(1, count + 1)]
    lines += [f"(assert (>= u{own} 0.0))" for own in range(first + 1, count + 1)]
    for remainder in remainders:
        lines += [
            f"(assert ({'=' if own else '>='} {_text(form)} 0.0))"
            for own, form in coefficients(remainder).items()
        ]
    if least is not None and not least.is_constant:
        lines.append(f"(minimize {_text(least)})")
    import z3

    # Threads that share a context abort the process.
    optimiser = z3.Optimize(ctx=z3.Context())
    optimiser.set("rlimit", _RESOURCE_LIMIT)
    optimiser.set("timeout", _MOST_MILLISECONDS)
    optimiser.set("ctrl_c", False)  # Otherwise Z3 takes Ctrl-C for itself.
    try:
        optimiser.from_string("".join(lines))
        verdict = optimiser.check()
    except z3.Z3Exception:
        verdict = z3.unknown
    if verdict != z3.sat:
        budget.spend(_COST_OF_GIVING_UP * (verdict == z3.unknown))
        return None
    model = optimiser.model()
    numbers: dict[int, Number] = dict.fromkeys(range(-count, 0), 0)
    for declared in model.decls():
        numbers[-int(declared.name()[1:])] = ratio(*Fraction(model[declared].as_string()).as_integer_ratio())
    return numbers


def _text(form: Poly) -> str:
    parts = []
    for own, scale in form.terms.items():
        number = f"(/ {abs(scale.numerator)}.0 {scale.denominator}.0)"
        number = number if scale > 0 else f"(- {number})"
        parts.append(f"(* {number} u{-own[0]})" if own else number)
    return f"(+ 0.0 {' '.join(parts)})"
