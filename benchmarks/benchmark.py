"""What a benchmark is: a job for holtzen, the same job for each peer, and what must come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

MODELS = Path(__file__).resolve().parent / "models"
PEERS = Path(__file__).resolve().parent / "peers"
GIGABYTE = 10**9


@dataclass(frozen=True)
class Query:
    text: str
    # None where no reference value exists: the two sides must then agree with each other.
    expected: float | None
    # The posterior deviation, roughly, for a mean that may be sampled.
    deviation: float | None = None
    # The reference value's own uncertainty.
    slack: float = 0


@dataclass(frozen=True)
class Peer:
    """A command that prints `answer VALUE [HALF_WIDTH]` for each query, in order."""

    name: str
    command: Sequence[str | Path]
    installed: bool


@dataclass(frozen=True)
class Target:
    ratio: float | None = None
    seconds: float | None = None
    memory: int = GIGABYTE


@dataclass(frozen=True)
class Benchmark:
    name: str
    program: Path
    queries: Sequence[Query]
    peers: Sequence[Peer]
    target: Target
    options: Sequence[str | Path] = ()
    must_be_exact: bool = False
    # Overrides a longer --timeout, for a peer that is known not to finish.
    peer_timeout: float = float("inf")
    # Writes the input files; not timed.
    prepare: Callable[[], object] = lambda: None
    # Why the benchmark cannot run here, if it cannot.
    skip_reason: str | None = None
