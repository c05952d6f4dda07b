"""Inference for probabilistic programs in plain Python.

`from holtzen import *` gives a model its language. The rest is reached as `holtzen.infer` and so on.
"""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from holtzen.api import Compiled as Compiled
    from holtzen.api import abstract as abstract
    from holtzen.api import analyze as analyze
    from holtzen.api import compile as compile
    from holtzen.api import infer as infer
    from holtzen.extending import *  # noqa: F403
    from holtzen.inference.draws.results import Draws as Draws
    from holtzen.inference.many.results import RowAnswer as RowAnswer
    from holtzen.inference.many.results import RowResults as RowResults
    from holtzen.inference.results import Answer as Answer
    from holtzen.inference.results import Result as Result
    from holtzen.ir.errors import EngineError as EngineError
    from holtzen.ir.errors import HoltzenError as HoltzenError
    from holtzen.ir.errors import ImpossibleEvidence as ImpossibleEvidence
    from holtzen.ir.errors import InputError as InputError
    from holtzen.ir.errors import NoAnswer as NoAnswer
    from holtzen.runtime import *  # noqa: F403
    from holtzen.testers.api import equiv as equiv
    from holtzen.testers.api import read_formula as read_formula
    from holtzen.testers.api import sample as sample
    from holtzen.testers.api import test_sampler as test_sampler
    from holtzen.testers.formulas.formula import Formula as Formula
    from holtzen.testers.formulas.solutions import Solutions as Solutions
    from holtzen.testers.report import Report as Report

__version__ = "0.1.0"

__all__ = [  # noqa: F405
    "Rejected",
    "beta",
    "binomial",
    "categorical",
    "cauchy",
    "data",
    "dirichlet",
    "exponential",
    "flip",
    "gamma",
    "geometric",
    "laplace",
    "lognormal",
    "nondet",
    "normal",
    "observe",
    "poisson",
    "reachable",
    "reward",
    "student_t",
    "unif",
    "uniform",
]

# Names load on first use, so that the command line pays only for what it needs.
_HOMES = {
    **dict.fromkeys(__all__, "runtime"),
    **dict.fromkeys(("Compiled", "abstract", "analyze", "compile", "infer"), "api"),
    **dict.fromkeys(("equiv", "read_formula", "sample", "test_sampler"), "testers.api"),
    "Formula": "testers.formulas.formula",
    "Solutions": "testers.formulas.solutions",
    "Report": "testers.report",
    **dict.fromkeys(("Bid", "Budget", "Decline", "Engine", "SubQuery", "Table", "Target"), "extending"),
    **dict.fromkeys(
        ("check_engine", "engines", "from_distribution", "from_samples", "register_engine", "simulate"),
        "extending",
    ),
    **dict.fromkeys(("Answer", "Result"), "inference.results"),
    **dict.fromkeys(("RowAnswer", "RowResults"), "inference.many.results"),
    "Draws": "inference.draws.results",
    **dict.fromkeys(
        ("EngineError", "HoltzenError", "ImpossibleEvidence", "InputError", "NoAnswer"), "ir.errors"
    ),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'holtzen' has no attribute {name!r}")
    return getattr(import_module(f"holtzen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
