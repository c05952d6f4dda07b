"""Which variables others determine. By Padoa's method: those on which two models that agree cannot differ."""

from holtzen.testers.formulas.formula import Clause, Formula
from holtzen.testers.formulas.solver import Solver


def _twins(solver: Solver) -> list[Clause]:
    """The clauses, and a copy in which each variable's number is raised by the number of variables."""
    size = solver.formula.variables
    copies = (tuple([own + size if own > 0 else own - size for own in clause]) for clause in solver.residue)
    return [*solver.residue, *copies]


def support(solver: Solver) -> list[int]:
    """Variables that determine the rest of the sampling set. Those with weights always stay."""
    size, free, clauses = solver.formula.variables, solver.free, _twins(solver)
    agrees = {variable: 2 * size + 1 + place for place, variable in enumerate(free)}
    for variable, switch in agrees.items():
        clauses += (-switch, variable, -variable - size), (-switch, -variable, variable + size)
    both = Solver(Formula(2 * size + len(free), clauses, ()))
    for variable in reversed(free):
        if variable not in solver.formula.weights:
            switch = agrees.pop(variable)
            if both.attempt([*agrees.values(), variable, -variable - size]) is not False:
                agrees[variable] = switch
    return sorted(agrees)


def has_unique_models(solver: Solver) -> bool:
    """Whether it can be shown that each solution extends to one model of the remaining clauses."""
    size, clauses = solver.formula.variables, _twins(solver)
    for variable in solver.free:
        clauses += (variable, -variable - size), (-variable, variable + size)
    both = Solver(Formula(2 * size, clauses, ()))
    others = sorted({abs(own) for clause in solver.residue for own in clause}.difference(solver.free))
    return all(both.attempt([variable, -variable - size]) is False for variable in others)
