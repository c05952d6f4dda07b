"""Testing a sampler: a pair test and then the audit, which share the chance of a false rejection."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from holtzen.ir.errors import InputError, nearest
from holtzen.testers.formulas.extension import Extender
from holtzen.testers.formulas.formula import Formula
from holtzen.testers.formulas.sampler import Sampler
from holtzen.testers.formulas.samplers import sampler_for
from holtzen.testers.formulas.solver import Solver
from holtzen.testers.report import Report, shown, tested
from holtzen.testers.stopping import Meter, Tolerances, Verdict, generator_for
from holtzen.testers.uniformity.audit import audit
from holtzen.testers.uniformity.barbarik import barbarik_test, require_gap
from holtzen.testers.uniformity.batch import batch_test, design_for
from holtzen.testers.uniformity.trial import Finding, NoSolution, Trial

_PAIR_TESTS = {"batch": batch_test, "barbarik": barbarik_test}
_TITLES = {"pairs": "the pair test", "audit": "the audit", "check": "the check of each sample"}
_USUAL_DRAWS = 1000


def examine(
    formula: Formula,
    choice: str | Callable[..., Any] | None,
    command: str | Sequence[Any] | None,
    method: str,
    audited: bool,
    tolerances: Tolerances,
    meter: Meter,
    seed: int,
    seconds: float | None,
) -> Report:
    if (choice is None) == (command is None):
        raise InputError("name either a sampler or a command to test")
    if method not in _PAIR_TESTS:
        raise InputError(
            f"there is no method {method!r}", advice=nearest(method, _PAIR_TESTS, "Use batch or barbarik.")
        )
    if method == "batch":
        design_for(tolerances)
    else:
        require_gap(tolerances, bool(formula.weights))
    solver = Solver(formula)
    solver.require_satisfiable()
    with ExitStack() as stack:
        sampler = stack.enter_context(_under_test(choice, command, solver, seconds))
        reference = sampler
        if sampler.method != "exact":
            reference = stack.enter_context(sampler_for("auto", solver, _USUAL_DRAWS, seconds))
        trial = Trial(formula, Extender(solver), sampler, reference, meter, generator_for(seed))
        tests = {"pairs": _PAIR_TESTS[method], **({"audit": audit} if audited else {})}
        return _report(trial, method, tolerances, _findings(trial, tests, tolerances))


def _under_test(choice: Any, command: Any, solver: Solver, seconds: float | None) -> Sampler:
    if command is None:
        return sampler_for(choice, solver, _USUAL_DRAWS, seconds)
    from holtzen.testers.formulas.external import Command

    return Command(command, seconds)


def _findings(
    trial: Trial, tests: Mapping[str, Callable[[Trial, Tolerances, float], Finding]], tolerances: Tolerances
) -> dict[str, Finding]:
    """Up to the first that rejects."""
    findings = {}
    for name, test in tests.items():
        before = trial.meter.used
        try:
            finding = test(trial, tolerances, tolerances.delta / len(tests))
        except NoSolution as failure:
            given = "a kernel made from the formula" if failure.of_kernel else "the formula"
            reason = f"this sample does not satisfy {given}: {shown(failure.literals)}"
            name, finding = "check", Finding("REJECT", [reason], {"sample": failure.literals})
        finding.evidence["samples"] = trial.meter.used - before
        findings[name] = finding
        if finding.verdict == "REJECT":
            break
    return findings


def _report(trial: Trial, method: str, tolerances: Tolerances, findings: dict[str, Finding]) -> Report:
    verdicts = {finding.verdict: name for name, finding in findings.items()}
    order: list[Verdict] = ["REJECT", "UNDECIDED", "ACCEPT"]
    verdict, rejected_by = next(own for own in order if own in verdicts), verdicts.get("REJECT")
    target = "the formula's weights" if trial.formula.weights else "uniform"
    meanings = (
        f"no sign that {trial.sampler.name} is far from {target}",
        f"{trial.sampler.name} is not close to {target}, as {_TITLES.get(rejected_by or '')} shows",
    )
    reasons = []
    for name, (own, lines, evidence) in findings.items():
        reasons.append(f"{_TITLES[name]}: {own} after {evidence['samples']:,} samples")
        reasons += (f"  {line}" for line in lines)
    if trial.reference.method != "exact":
        reasons.append("the reference is UniGen, which is only almost uniform, so delta is approximate")
    details = {
        "rejected_by": rejected_by,
        "reference": trial.reference.method,
        "tests": {name: {"verdict": own, **evidence} for name, (own, _, evidence) in findings.items()},
    }
    return tested(verdict, method, meanings, reasons, tolerances, trial.meter, details)
