"""Random finite programs, with predicates and queries about them."""

from typing import NamedTuple

PRELUDE = """import math
from holtzen import *
a, b, c = 0, 1, unif(-1, 2)
p, q = flip(0.5), False
f, s = 0.5, "u"
xs = [0, 1, 2]
ys = xs
zs = []
d = {0: 1, 1: 0}
seen = set()
"""

# Each form names the kinds of its holes: Integer, Boolean, Float, String, List, and small Natural.
FORMS = {
    "I": [
        *["a", "b", "c", "a", "b", "0", "1", "2", "-1", "3", "N"],
        *["unif(0, 2)", "unif(-2, 1)", "unif(0, N)", "binomial(N, 0.25)", "categorical([0.2, 0.0, 0.8])"],
        *["(I + I)", "(I - I)", "(I * I)", "(I // 2)", "(I // -3)", "(I % 3)", "(I % -2)", "(I // (N + 1))"],
        *["(I & I)", "(I | I)", "(I ^ I)", "(I << N)", "(I >> N)", "(~I)", "(-I)", "abs(I)", "(I ** 2)"],
        *["(I * 1000003 % 7)", "(I * 2**40 // 3 % 5)", "(unif(0, 20) - 9)", "(I if B else I)", "(I or I)"],
        *["(B + B)", "min(I, I)", "max(I, I, I)", "len(L)", "sum(L)", "int(F)", "round(F)", "math.floor(F)"],
        *[
            "(L + [I])[N % 1]",
            "(L + [I, I, I])[N]",
            "(L + [0])[-1]",
            "max(L, default=I)",
            "L.count(I)",
            "len(S)",
        ],
        *["d.get(I, I)", "len(d)", "len(seen)", "sum(d.values())", "(6 // I if B else 0)", "len(set(L))"],
        *["next((v for v in L if v > I), I)", "list(d)[-1]", "max(d, key=d.get)", "(L + [1]).index(1)"],
        *["categorical([[0.5, 0.5], [0.1, 0.9], [1.0, 0.0]][N])", "sum(u * v for u, v in zip(L, L))"],
        *["sum(k * v for k, v in enumerate(L))", "[[1, 2], [3, 4]][B][B]", "(lambda v, w=2: v - w)(I)"],
    ],
    "N": ["0", "1", "2", "unif(0, 1)", "(a % 3)", "(c % 3)", "(b % 2)"],
    "B": [
        *["p", "q", "p", "flip(0.5)", "flip(0.3)", "flip(0.9 if B else 0.2)", "flip(N / 4)", "True", "False"],
        *["(I < I)", "(I <= I)", "(I == I)", "(I != I)", "(I < I <= I)", "(F < F)", "(F == I)", "(S == S)"],
        *["(not B)", "(B and B)", "(B or B)", "(B ^ B)", "(B == B)", "(B if B else B)", "bool(L)", "(S < S)"],
        *["(I in L)", "(I in d)", "(I in seen)", "(L == L)", "(L < L)", "((I, B) <= (I, B))", "(xs is ys)"],
        *["any(v > I for v in L)", "all(B for v in L)", "(d.get(I) is None)", "(seen <= {0, 1, I})"],
    ],
    "F": ["f", "0.1", "(I * 0.1)", "(F + F)", "(I / 3)", "(F if B else I)", "math.sqrt(N)", "(F * F)"],
    "S": [
        "s",
        "'u'",
        "'v'",
        "(S + S)",
        "categorical({'u': 0.25, 'w': 0.75})",
        "str(N)",
        "'uvw'[N]",
        "S.upper()",
    ],
    "L": [
        *[
            "xs",
            "ys",
            "zs",
            "xs",
            "[I, I]",
            "[I]",
            "(L + L)",
            "L[1:]",
            "L[:I]",
            "L[I:]",
            "L[::-1]",
            "L[I::2]",
        ],
        *["sorted(L)", "sorted(L, key=abs, reverse=B)", "[v + 1 for v in L if v != I]", "list(range(N))"],
        *[
            "(L if B else L)",
            "([I] * N)",
            "list(reversed(L))",
            "list(d.values())",
            "sorted(seen)",
            "L[I:I:-1]",
        ],
    ],
}
STATEMENTS = [
    *[
        "a = I",
        "b = I",
        "c = I",
        "a += I",
        "p = B",
        "q = B",
        "f = F",
        "s = S",
        "a, b = b, I",
        "a = I",
        "q = B",
    ],
    *[
        "observe(B or B)",
        "observe(I != I)",
        "observe(flip(0.7), B)",
        "ys = L",
        "zs = list(L)",
        "zs.append(I)",
    ],
    *["xs[N] = I", "xs[N] += I", "ys += [I]", "zs.insert(I, I)", "a = zs.pop() if zs else I", "zs.extend(L)"],
    *[
        "d[I] = I",
        "d[N] = d.get(N, 0) + 1",
        "d.setdefault(I, I)",
        "seen.add(I)",
        "seen.discard(I)",
        "xs.sort()",
    ],
    *["xs.reverse()", "a, *zs = [I] + L", "b = [I, *L].pop(-N % 1)", "seen |= {I, I}", "d.pop(N + 2, None)"],
    *["(xs if B else ys).append(I)", "zs[N:] = [I]", "b = (xs + zs).pop(N)"],
]
RISKY = [
    "a = I // I",
    "b = L[I]",
    "a = d[I]",
    "assert B or B",
    "c = t",
    "t = I",
    "p = flip(F)",
    "zs.remove(I)",
]
PREDICATES = [
    *["a < 1", "a == b", "b % 2 == 0", "c > 0", "p", "q", "p or q", "a + b < c", "f < 0.3", "s == 'u'"],
    *["xs[0] == 0", "len(zs) > 1", "zs[0] > 0", "a in seen", "a * b > 1", "6 // c == 3", "a // -2 == b"],
]
VALUES = ["a", "b", "(a, p)", "f", "s", "xs", "zs", "list(d.items())", "seen"]


class Case(NamedTuple):
    source: str
    predicates: list[str]
    condition: str
    value: str


def generate(random):
    writer = _Writer(random)
    lines = [line for _ in range(random.randint(0, 2)) for line in writer.function()]
    lines += writer.block(random.randint(1, 5), 2, False, False)
    atoms = random.sample(PREDICATES[:12], 2)
    condition = random.choice(["{0}", "({0}) and ({1})", "({0}) or not ({1})"]).format(*atoms)
    predicates = random.sample(PREDICATES, random.randint(0, 3))
    return Case(PRELUDE + "\n".join(lines) + "\n", predicates, condition, random.choice(VALUES))


class _Writer:
    def __init__(self, random):
        self.random = random
        self.functions = []

    def fill(self, form, depth):
        def hole(place, letter):
            inside_word = form[place - 1 : place].isalpha() or form[place + 1 : place + 2].isalpha()
            return self.expression(letter, depth - 1) if letter in FORMS and not inside_word else letter

        return "".join(hole(place, letter) for place, letter in enumerate(form))

    def expression(self, kind, depth):
        forms = FORMS[kind]
        if kind == "I" and self.functions and depth > 0 and self.random.random() < 0.15:
            forms = [f"{name}(I)" for name in self.functions]
        elif depth <= 0 or self.random.random() < 0.3:
            forms = [form for form in forms if not any(letter in FORMS for letter in form)]
        return self.fill(self.random.choice(forms), depth)

    def function(self):
        name = f"g{len(self.functions)}"
        body = [
            "global a, b, p, q, f, s, ys, zs, seen",
            *self.block(self.random.randint(1, 3), 2, False, True),
        ]
        if self.random.random() < 0.3:
            body += ["if 0 < c < 3:", f"    return {name}(c - 1) + 1"]
            body = [line for line in body if not line.lstrip().startswith("c =")]
            body = [body[0], "c = min(c, 2)", *body[-2:]]
        self.functions.append(name)
        return [f"def {name}(c):", *_indented([*body, f"return {self.expression('I', 0)} + c"])]

    def block(self, length, depth, in_loop, in_function):
        return [line for _ in range(length) for line in self.statement(depth, in_loop, in_function)]

    def statement(self, depth, in_loop, in_function):
        def body(looping=in_loop):
            return _indented(self.block(self.random.randint(1, 2), depth - 1, looping, in_function))

        roll = self.random.random()
        if depth and roll < 0.25:
            lines = [self.fill("if B:", 2), *body()]
            lines += [self.fill("elif B:", 2), *body()] if roll < 0.05 else []
            return lines + (["else:", *body()] if roll < 0.15 else [])
        if depth and roll < 0.37:
            head = self.random.choice(["for b in range(2):", "for a in range(N):", "for b in L[:2]:"])
            return [self.fill(head, 1), *body(True), *(["else:", *body()] if roll < 0.28 else [])]
        if depth and roll < 0.41:
            counter = f"n{depth}"
            step = self.random.choice(["1", "unif(1, 2)"])
            return [
                f"{counter} = 0",
                self.fill(f"while {counter} < 2 and B:", 1),
                f"    {counter} += {step}",
                *body(True),
            ]
        jumps = ["break", "continue"] * in_loop + ["return I"] * in_function
        if jumps and roll > 0.7:
            return [self.fill("if B:", 2), *_indented([self.fill(self.random.choice(jumps), 1)])]
        return [self.fill(self.random.choice(RISKY if 0.41 < roll < 0.44 else STATEMENTS), 3)]


def _indented(lines):
    return [f"    {line}" for line in lines]
