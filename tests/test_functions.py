"""A Python function as the model, and holtzen as a guest in the caller's process."""

import functools
import importlib.util
import math
import random
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from math import floor as round_down

import numpy as np
import pandas as pd
import pytest

import holtzen
import holtzen as hz
from holtzen import InputError, beta, data, flip, normal, observe, unif
from holtzen import flip as coin

SIDES = 6
WEIGHTS = np.array([0.25, 0.75])
SEEN = []
ALIAS = SEEN
calls = 0


def fractions(model, *queries, **settings):
    return [str(answer.fraction) for answer in holtzen.infer(model, *queries, **settings).answers]


def die(sides=SIDES):
    return unif(1, sides)


def dice(count):
    return die() + dice(count - 1) if count else 0


def clamp(low=-5):
    x = unif(low, 5)
    if x < 0:
        return 0
    x += 1
    return x


def bias(tosses):
    p = beta(1, 1)
    for toss in tosses:
        observe(flip(p), toss)
    return p


def test_annotations_are_not_evaluated():
    def toss[T](chance: Undefined = 0.25, /, *, heads: T = 1) -> T:  # noqa: F821
        return heads * flip(chance)

    def model(count: Undefined = 2):  # noqa: F821
        return sum([toss() for _ in range(count)])

    assert fractions(model, "result == 2") == ["1/16"]


def test_a_frozen_set_stays_frozen():
    start = frozenset({1})

    def model():
        grown = start
        grown |= {unif(1, 2)}
        return len(grown) - len(start)

    assert fractions(model, "result == 1") == ["1/2"]


def test_locals_and_the_result_are_open_to_queries():
    assert fractions(clamp, "result < 3", "x < 0", "result == x") == ["7/11", "5/11", "6/11"]
    assert fractions(clamp, "result == 0", given="x < 2", data={"low": -1}) == ["1/2"]
    assert [answer.query for answer in holtzen.infer(clamp).answers] == ["x", "result"]


@pytest.mark.parametrize("predicate", ["x < 0", "result < 3", "low < 0", "x < low + 2"])
def test_predicates_change_no_answer(predicate):
    assert fractions(clamp, "result < 3", "low < 0", predicates=[predicate]) == ["7/11", "1"]
    assert f"{{{predicate}}}" in holtzen.abstract(clamp, predicates=[predicate])


def test_a_predicate_may_read_a_constant_or_a_helpers_local():
    def model():
        total = dice(2)
        return total > SIDES

    assert fractions(model, "result", predicates=["total > SIDES", "count > 0"]) == ["7/12"]


def test_falling_off_the_end_returns_none():
    def model():
        if flip(0.25):
            return 1

    def procedure():
        result = die()
        if result > 2:
            return
        result = 0

    assert fractions(model, "result is None") == ["3/4"]
    assert fractions(procedure, "result == 0") == ["1/3"]


def test_every_import_style_and_constant():
    table = {"small": np.int64(2), "draw": die}

    def model():
        a = hz.flip(0.5) and coin(0.5) and holtzen.flip(WEIGHTS[1])
        b = round_down(table["draw"]() / table["small"]) == math.floor(np.pi)
        return a and b

    assert fractions(model, "a", "b", "result") == ["3/16", "1/6", "1/32"]


def test_a_local_does_not_hide_a_helpers_global():
    def model():
        SIDES = 2
        return scaled() * SIDES

    def scaled():
        return unif(1, globals_sides())

    assert fractions(model, "E[result]") == ["7"]


def globals_sides():
    return SIDES


def count_call():
    global calls
    calls += 1
    SEEN.append(calls)


def test_the_model_changes_its_own_copy_of_the_host():
    def model():
        count_call()
        if flip(0.25):
            count_call()
        return calls + len(ALIAS)

    assert fractions(model, "result == 4", "result == 2") == ["1/4", "3/4"]
    assert (calls, SEEN) == (0, [])


def test_nested_functions_and_closures():
    def make(p):
        def model():
            heads = 0

            def toss():
                nonlocal heads
                heads += flip(p)

            toss()
            toss()

        return model

    assert [fractions(make(p), "heads == 2") for p in (0.5, 0.1)] == [["1/4"], ["1/100"]]


def test_decorators():
    def never_called(function):
        @functools.wraps(function)
        def wrapper(*args, **keywords):
            raise AssertionError

        return wrapper

    def negated(function):
        @functools.wraps(function)
        def wrapper(*args):
            return not function(*args)

        return wrapper

    @negated
    def tails(p):
        return flip(p)

    @never_called
    def model(p):
        return tails(p)

    assert fractions(model, "result", data={"p": 0.1}) == ["9/10"]


def test_lambdas_on_one_line():
    models = [lambda: flip(0.5), lambda: flip(0.25), (lambda p: lambda: flip(p))(0.1)]
    assert [fractions(model, "result") for model in models] == [["1/2"], ["1/4"], ["1/10"]]


def load(path, text):
    path.write_text(textwrap.dedent(text))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_a_helper_is_read_in_its_own_module(tmp_path):
    text = """\
        from holtzen import unif
        SIDES = 2
        def share(offset):
            return 1 / (unif(1, SIDES) - offset)
    """
    helpers = load(tmp_path / "helpers.py", text)

    def model(offset):
        return helpers.share(offset)

    assert fractions(model, "result == 1", data={"offset": 0}) == ["1/2"]
    with pytest.raises(InputError, match=r"helpers\.py:4:12: ZeroDivisionError"):
        holtzen.infer(model, "result", data={"offset": 1})
    (tmp_path / "helpers.py").write_text("# moved\n" + textwrap.dedent(text))
    with pytest.raises(InputError, match="no longer at line 3"):
        holtzen.infer(model, "result", data={"offset": 0})


GENERATOR = random.Random(0)
MATRIX = np.eye(2)
sourceless = eval("lambda: 1")
remembered = functools.cache(die)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda: random.random(), "random.random: the library function"),
        (lambda: np.exp(die()), "np.exp: a value of type ufunc"),
        (lambda: GENERATOR.random(), "GENERATOR: a value of type Random"),
        (lambda: Fraction(1, 2), "Fraction: the class"),
        (lambda: remembered() + remembered(), "remembered: a value of type"),
        (lambda: 2 * WEIGHTS, "arithmetic on a whole array"),
        (lambda: WEIGHTS[1:] + WEIGHTS[:1], "arithmetic on a whole array"),
        (lambda: [2 * row for row in MATRIX], "arithmetic on a whole array"),
        (lambda: sourceless(), "sourceless: Python has kept no source"),
        (lambda: WEIGHTS == 0.25, "compare a whole array"),
        (lambda rng=GENERATOR: 1, "rng: a value of type Random"),
        (lambda: undefined, "NameError"),  # noqa: F821
    ],
)
def test_what_a_model_cannot_use_is_a_located_error(model, cause):
    with pytest.raises(InputError, match=cause) as caught:
        holtzen.infer(model, "result")
    assert (caught.value.span.source.name, caught.value.span.line) == (
        __file__,
        model.__code__.co_firstlineno,
    )


def test_an_array_can_be_searched_and_copied_to_a_list():
    assert fractions(lambda: die() / 4 in WEIGHTS and list(WEIGHTS) * 2 != [], "result") == ["1/3"]


def test_a_foreign_value_that_no_run_reads_is_harmless():
    def model(verbose=False):
        if verbose:
            GENERATOR.seed()
        return flip(0.5)

    assert fractions(model, "result") == ["1/2"]


def test_a_query_does_not_see_the_hosts_other_variables():
    with pytest.raises(InputError, match="'calls' is not defined"):
        holtzen.infer(clamp, "calls == 0")


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        (bias, {}, r"bias\(\) needs a value for 'tosses'"),
        (clamp, {"lo": 1}, r"(?s)no parameter 'lo'.*Did you mean 'low'"),
        (bias, [1, 0], "must be a mapping or a DataFrame"),
        (bias, pd.DataFrame([[1, 0]], columns=["tosses"] * 2), "several columns named 'tosses'"),
        (functools.partial(bias, []), {}, "plain function, not a partial"),
        (sourceless, {}, "no source"),
    ],
)
def test_bad_calls(model, given, message):
    with pytest.raises(InputError, match=message):
        holtzen.infer(model, "result", data=given)


def test_other_ways_to_take_data():
    def model(a, /, *rest, b=2, **others):
        return unif(1, a + b + len(rest) + others["c"])

    assert fractions(model, "result == 1", data={"a": 1, "c": 4}) == ["1/7"]
    assert fractions(lambda: die(data("n")), "result == 1", data={"n": 3}) == ["1/3"]


@pytest.mark.parametrize("model", [bias, "p = beta(1, 1)\nfor t in data('tosses'): observe(flip(p), t)"])
@pytest.mark.parametrize(
    "given",
    [
        {"tosses": [1, math.nan, 1, 0]},
        {"tosses": np.array([1, np.nan, 1, 0])},
        {"tosses": pd.Series([True, pd.NA, True, False], dtype="boolean", index=[9, 8, 7, 6])},
        pd.DataFrame({"tosses": pd.array([1, None, 1, 0]), "day": pd.date_range("2020-01-01", periods=4)}),
    ],
)
def test_arrays_and_tables_with_gaps(model, given):
    assert holtzen.infer(model, "E[p]", data=given).value == pytest.approx(3 / 5)


def shifted(shift):
    x = normal(shift, 1)
    return dice(2) > 6 and x > 0


def test_threads_get_the_answers_of_one_thread():
    compiled = holtzen.compile(clamp)

    def ask(n):
        own = holtzen.infer(shifted, "result", data={"shift": n / 8})
        return own.value, compiled.infer(f"result <= {n % 6}").fraction

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ask, range(16)))
    for n, (value, fraction) in enumerate(answers):
        assert value == pytest.approx(7 / 12 * math.erfc(-n / 8 / math.sqrt(2)) / 2)
        assert fraction == Fraction(5 + n % 6, 11)


SCRIPT = """
import gc, logging, os, random, sys, warnings
from concurrent.futures import ThreadPoolExecutor

# These libraries add warning filters of their own when they are first imported.
import jax, numpy as np, numpyro, scipy.stats

def state():
    root = logging.getLogger()
    return (
        jax.numpy.ones(1).dtype, sys.getrecursionlimit(), random.getstate(), np.random.get_state()[1].tolist(),
        np.geterr(), root.level, root.handlers[:], warnings.filters[:], dict(os.environ), gc.get_threshold(),
    )

jax.numpy.ones(1)
sys.setswitchinterval(1e-4)
before = state()
import holtzen

def model():
    x = holtzen.normal(0, 1)
    holtzen.observe(holtzen.normal(x, 1), 1.0)
    return x

def ask(engines):
    return round(holtzen.infer(model, "E[result]", engines=engines).value, 1)

with ThreadPoolExecutor(4) as pool:
    print(set(pool.map(ask, [["nuts"], ["sampling"], ["quadrature"], *[[]] * 40])))
print([place for place, (old, new) in enumerate(zip(before, state())) if old != new])
"""


def test_an_unguarded_script_keeps_its_global_state(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("{0.5}\n[]\n", "")
