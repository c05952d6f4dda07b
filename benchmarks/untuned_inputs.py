"""Seeded inputs for the untuned models, as the contents of JSON files."""

import math
import random
from typing import Any

Inputs = dict[str, Any]


def fault_tree(gates: int = 1000, shared: int = 12) -> Inputs:
    """A tree of gates over events of their own, and a few common causes that feed gates all over it."""
    generator = random.Random(1)
    widths = [generator.choice((2, 2, 3)) for _ in range(gates)]
    events = shared + sum(widths) - gates + 1
    unused, rows = list(range(shared, events)), []
    for gate, width in enumerate(widths):
        inputs = [unused.pop(generator.randrange(min(len(unused), 20))) for _ in range(width)]
        kind = "vote" if width == 3 else generator.choice(("and", "or", "or"))
        if kind == "or" and generator.random() < 0.2:
            inputs.append(generator.randrange(shared))
        rows.append((kind, inputs))
        unused.append(events + gate)
    return {"rates": [round(generator.uniform(0.01, 0.2), 3) for _ in range(events)], "gates": rows}


def pedigree(generations: int = 10, width: int = 12) -> Inputs:
    """Four couples a generation, most of whom marry outside the family."""
    generator = random.Random(2)
    parents: list[tuple[int, int] | None] = [None] * width
    for _ in range(generations):
        adults = generator.sample(range(len(parents) - width, len(parents)), 5)
        parents += [None] * 3
        spouses = [adults.pop(), *range(len(parents) - 3, len(parents))]
        parents += list(zip(adults, spouses, strict=True)) * (width // 4)
    affected = [generator.random() < 0.08 if generator.random() < 0.7 else None for _ in parents]
    return {"parents": parents, "affected": affected}


def random_graph(vertices: int = 40, edges: int = 70) -> Inputs:
    generator = random.Random(3)
    links = {(generator.randrange(vertex), vertex) for vertex in range(1, vertices)}
    while len(links) < edges:
        a, b = sorted(generator.sample(range(vertices), 2))
        links.add((a, b))
    names = generator.sample(range(vertices), vertices)
    return {"edges": [(names[a], names[b]) for a, b in generator.sample(sorted(links), edges)]}


def kalman(steps: int = 1000) -> Inputs:
    generator = random.Random(4)
    return {"readings": [round(20 * math.sin(t / 50) + generator.gauss(0, 2), 3) for t in range(steps)]}


def item_response(pupils: int = 100, questions: int = 20) -> Inputs:
    generator = random.Random(5)
    abilities, difficulties = ([generator.gauss(0, 1) for _ in range(n)] for n in (pupils, questions))
    return {
        "answers": [[generator.random() < 1 / (1 + math.exp(d - a)) for d in difficulties] for a in abilities]
    }


def overdispersed(rows: int = 1000) -> Inputs:
    generator = random.Random(6)
    return {"counts": [int(generator.lognormvariate(1.2, 0.8)) for _ in range(rows)]}


def robust_walk(steps: int = 300) -> Inputs:
    generator = random.Random(7)
    noise = [generator.gauss(0, 3 if generator.random() < 0.05 else 0.5) for _ in range(steps)]
    return {"readings": [round(3 * math.sin(t / 25) + error, 3) for t, error in enumerate(noise)]}


def generated(steps: int = 12_500) -> Inputs:
    generator = random.Random(8)
    return {
        name: [generator.randint(low, low + 998) / 10_000 for _ in range(steps)]
        for name, low in (("stay", 9000), ("rise", 1))
    }


def generated_program(steps: int = 12_500) -> str:
    """What a tool that writes out a Markov model makes: four lines a step, with a name and numbers of its own."""
    text = ["from holtzen import *", "s0 = flip(0.5)"]
    for step, (stay, rise) in enumerate(zip(*generated(steps).values(), strict=True), 1):
        text += [f"if s{step - 1}:", f"    s{step} = flip({stay})", "else:", f"    s{step} = flip({rise})"]
    return "\n".join([*text, f"last = s{steps}", ""])


def reachability_clauses(edges: list[tuple[int, int]]) -> str:
    """`models/untuned/random_graph.py` for ProbLog."""
    facts = [f"0.8::link({a}, {b})." for a, b in edges]
    rules = ["reach(0).", "reach(To) :- (link(From, To); link(To, From)), reach(From)."]
    return "\n".join([*facts, *rules, "answer(1) :- reach(1).", "query(answer(1)).", ""])
