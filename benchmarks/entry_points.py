"""One call of the Python interface at a given size, for `scaling.py`: `entry_points.py NAME SIZE`."""

import random
import sys

import holtzen

CHAIN = """
from holtzen import *
states = [flip(0.5)]
for step in range(data("n")):
    states.append(flip(0.9 if states[-1] else 0.2))
    observe(flip(0.7 if states[-1] else 0.4), step % 3 == 0)
"""
COUNTER = """
from holtzen import *
x = unif(0, 3)
for _ in range(data("n")):
    x = (x + unif(0, 1)) % 4
"""


def infer(size: int) -> None:
    holtzen.infer(CHAIN, "states[0]", data={"n": size})


def marginals(size: int) -> None:
    holtzen.infer(CHAIN, [f"states[{step}]" for step in range(size)], data={"n": size})


def compiled(size: int) -> None:
    model = holtzen.compile(COUNTER, data={"n": 20})
    for count in range(size):
        model.infer(f"x * {count + 1} % 7 < 3", given=f"x != {count % 4}")


def infer_rows(size: int) -> None:
    generator = random.Random(0)
    rows = {f"states[{step}]": [generator.random() < 0.5 for _ in range(size)] for step in range(2, 40, 2)}
    holtzen.compile(CHAIN, data={"n": 40}).infer_rows("states[21]", rows=rows)


def sample(size: int) -> None:
    holtzen.sample(CHAIN, "states[0]", "states[20]", n=size, data={"n": 40})


def abstract(size: int) -> None:
    holtzen.abstract(COUNTER, "x < 2", predicates=["x < 2"], data={"n": size})


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]))
