"""What `equiv` and `test_sampler` return."""

from dataclasses import dataclass, field
from typing import Any

from holtzen.inference.results import as_plain
from holtzen.inference.text import printable
from holtzen.testers.stopping import Meter, Tolerances, Verdict

_LONGEST_OUTCOME = 90


@dataclass(frozen=True, repr=False)
class Report:
    """It is true if the verdict is ACCEPT."""

    verdict: Verdict
    method: str
    samples: int
    summary: list[str]
    """The finding, and then the reasons for it, in words."""
    details: dict[str, Any] = field(default_factory=dict)
    """The other fields of the JSON report. They can be read as attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("details", ()):
            raise AttributeError(f"this report has no {name!r}")
        return self.details[name]

    def __bool__(self) -> bool:
        return self.verdict == "ACCEPT"

    def to_dict(self) -> dict[str, Any]:
        fields = {"verdict": self.verdict, "method": self.method, "samples": self.samples, **self.details}
        return {name: as_plain(value) for name, value in (fields | {"summary": self.summary}).items()}

    def __repr__(self) -> str:
        return printable(f"{self.verdict}: " + "\n  ".join(self.summary))


def tested(
    verdict: Verdict,
    method: str,
    findings: tuple[str, str],
    reasons: list[str],
    tolerances: Tolerances,
    meter: Meter,
    details: dict[str, Any],
) -> Report:
    """The report of a statistical test. The `findings` are what accepting and rejecting it mean."""
    finding = {
        "ACCEPT": findings[0],
        "REJECT": findings[1],
        "UNDECIDED": f"{method} needs more than the {meter.most:,} samples that --max-samples allows",
    }[verdict]
    settings = ", ".join(f"{name} {value:g}" for name, value in vars(tolerances).items())
    summary = [finding, *reasons, f"{meter.used:,} samples by {method}, at {settings}"]
    return Report(verdict, method, meter.used, summary, vars(tolerances) | details)


def shown(outcome: Any) -> str:
    text = repr(outcome)
    return text if len(text) <= _LONGEST_OUTCOME else f"{text[: _LONGEST_OUTCOME - 3]}..."
