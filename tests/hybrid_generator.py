"""Random programs that mix continuous and discrete draws, and whose moments all exist."""

import re

from tests.generator import Case

# The holes: a Real, a Positive scale, a Chance, a Boolean, a small Natural, a Draw and a Konstant.
FORMS = {
    "R": [
        *[
            "x",
            "y",
            "x",
            "y",
            "K",
            "N",
            "(R + R)",
            "(R - R)",
            "(K * R)",
            "(R * N)",
            "(R if B else R)",
            "(-R)",
        ],
        *[
            "abs(R)",
            "max(R, R)",
            "min(R, K)",
            "math.tanh(R)",
            "math.floor(R)",
            "(x * y)",
            "(R / P)",
            "(R % 1)",
        ],
        *[
            "math.sqrt(abs(R))",
            "math.log(P)",
            "[R, R, R][N]",
            "clip(R)",
            "round(R)",
            "math.sin(R)",
            "(x ** 2)",
        ],
        *["sorted([R, R, K])[1]", "int(R)", "(R // 0.5)", "math.exp(-abs(R))", "math.atan2(R, P)", "D"],
    ],
    "P": ["1", "0.5", "2", "(1 + N)", "(0.5 + abs(R))", "(2 if B else 0.5)"],
    "C": ["0.3", "0.5", "(0.9 if B else 0.2)", "(1 / (1 + math.exp(-clip(R))))"],
    "B": [
        *["p", "(x < K)", "(y > K)", "(R < R)", "(R >= K)", "(K < R < 2)", "flip(C)", "(n == N)"],
        *["(B and B)", "(B or B)", "(not B)", "(max(R, 0) == 0)"],
    ],
    "N": ["n", "n", "1", "2", "unif(0, 2)", "binomial(2, C)", "min(poisson(P), 2)", "min(geometric(0.5), 2)"],
    "K": ["0", "1", "-1", "0.5", "-0.25", "1.5"],
    "D": [
        *["normal(0, 1)", "uniform(-1, 2)", "normal(R, P)", "uniform(0, P)", "exponential(P)", "gamma(2, P)"],
        *[
            "beta(2, P)",
            "laplace(R, P)",
            "lognormal(0, 0.25)",
            "student_t(30, K, 1)",
            "dirichlet([1, 2, 3])[N]",
        ],
    ],
}
STATEMENTS = [
    *["x = R", "y = R", "x += R", "y = D", "p = B", "n = N", "x, y = y, R", "observe(B or flip(0.2))"],
    *["observe(normal(R, P), K)", "observe(laplace(R, 1), K)", "observe(poisson(P), 1)", "observe(flip(C))"],
    *["if B:\n    y = R", "if B:\n    x = K\nelse:\n    observe(flip(C))", "for _ in range(N):\n    y += R"],
    *[
        "observe(normal(R, P) * -2 + R, K)",
        "observe(laplace(K, 1) * P + R, K)",
        "y = normal(R, P)\nobserve(y, K)",
    ],
    *[
        "y = poisson(P) - geometric(0.5)",
        "observe(poisson(P) > N)",
        "observe(binomial(3, C), N)",
        "x = R if B else K",
    ],
    *[
        "observe(min(R, 1) == 1 or flip(0.2))",
        "observe(max(normal(R, P), 0) == 0)",
        "x = max(x, y) - min(x, K)",
    ],
    "if B:\n    observe(normal(R, P), K)\nelse:\n    observe(laplace(K, P), K)",
    "for _ in range(2):\n    if B:\n        break\n    x = R",
]
PREDICATES = ["x < 0", "y < 1", "x < y", "p", "n == 0", "x + y > 1"]
CLIP = "def clip(v):\n    if v < -1:\n        return -1\n    return min(v, 2)\n"
_HOLE = re.compile(rf"\b[{''.join(FORMS)}]\b")


def generate_hybrid(random):
    def fill(form, depth):
        def hole(match):
            forms = FORMS[match[0]]
            leaves = [form for form in forms if not set(_HOLE.findall(form)) - {"K"}]
            return fill(random.choice(forms if depth > 0 and random.random() < 0.75 else leaves), depth - 1)

        return _HOLE.sub(hole, form)

    lines = [
        fill("x = D", 0),
        "n = unif(0, 2)",
        "p = flip(0.4)",
        fill(random.choice(["y = D", "y = K * x + n", "y = normal(x, 1)"]), 0),
        *(fill(random.choice(STATEMENTS), 2) for _ in range(random.randint(1, 3))),
    ]
    body = "\n".join(lines) + "\n"
    source = f"import math\nfrom holtzen import *\n{CLIP * ('clip' in body)}{body}"
    condition = fill(
        random.choice(["x < K", "y >= K", "x < y", "p", "x + y < K or n == 1", "x > K and y > K"]), 0
    )
    return Case(source, random.sample(PREDICATES, random.choice([0, 0, 1])), condition, random.choice("xyn"))
