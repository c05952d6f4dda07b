"""What one reading of a model tells the next about its loops and recursive functions."""

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NoReturn, get_args

Plan = Literal["if endless", "try", "if nested", "unroll", "summarise"]
"""To summarise if it never ends; unless unrolling looks better; only within another summary; never; at any rate."""

_ORDER: tuple[Plan | None, ...] = (None, *get_args(Plan))
FIRST_DEPTH = 32


class ReadAgain(Exception):
    """The plans have changed."""


class Unsummarised(Exception):
    """A loop or a recursion cannot be a procedure, so it must be unrolled and cut short."""

    def __init__(self, site: Hashable, reason: str) -> None:
        self.site = site
        self.reason = reason


class Plans(dict[Hashable, Plan]):
    def __init__(self) -> None:
        self.failures: dict[Hashable, str] = {}
        """Why each of these sites cannot be summarised."""
        self.depth = FIRST_DEPTH
        """Where those are cut."""
        self.summarises_every_loop = False
        self.carries_reward = False
        """Whether the reward is a variable like any other, which is right only if every run ends."""
        self.reads_a_query = False
        """Whether a query is being read. What its calls earn is no part of the program's reward."""
        self.followed: Sequence[str] | None = None
        """If predicates are followed through loops: the expressions that join the user's own there."""

    def changed(self, change: Callable[[Plans], None]) -> Plans:
        twin = copy.copy(self)
        twin.failures = dict(self.failures)
        change(twin)
        return twin

    def carry_reward(self) -> None:
        self.carries_reward = True

    def follow(self, expressions: Sequence[str]) -> None:
        self.followed = expressions

    def cut_all(self) -> None:
        self.failures |= {site: "its states cannot be listed" for site in self if self.wants_summary(site)}

    def summarise_all(self) -> None:
        self.update(dict.fromkeys(self, "summarise"))
        self.summarises_every_loop = True

    def deepen(self, depth: int) -> None:
        self.depth = depth

    def wants_summary(self, site: Hashable, nested: bool = False) -> bool:
        plan = self.get(site, "unroll")
        return site not in self.failures and (nested if plan == "if nested" else plan != "unroll")

    def revise(self, site: Hashable, plan: Plan) -> None:
        """Read the model again under this plan, unless the site is past it."""
        if site not in self.failures and _ORDER.index(self.get(site)) < _ORDER.index(plan):
            self[site] = plan
            raise ReadAgain

    def depth_of(self, site: Hashable, most: int) -> int:
        return min(self.depth, most) if site in self.failures else most


class Forgotten:
    """Stands for what a loop carries but no variables can hold, such as a list that only grows.

    It can be added to and overwritten. To read it, the loop must be unrolled.
    """

    def __init__(self, site: Hashable) -> None:
        self.site = site

    def clone(self) -> Forgotten:
        return self

    def add(self, *_: Any) -> None:
        pass

    def _read(self, *_: Any) -> NoReturn:
        raise Unsummarised(self.site, "it builds a value, such as a list, whose size has no bound")

    __getattr__ = __getitem__ = __setitem__ = __iter__ = __len__ = _read
