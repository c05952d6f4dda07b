"""Random finite programs over the whole language, with predicates and queries about them."""

import re
from typing import NamedTuple

# No run has `never`, but the reader cannot see that. So `w` is too wide for it to list, yet has two values.
WIDE = """never = flip(0.5)
observe(not never)
w = unif(-(2**17), 2**17) if never else unif(-1, 0) * 99991 + 5
"""
START = {
    "a": ["0", "unif(0, 1)"],
    "b": ["1", "-2"],
    "c": ["unif(-1, 2)", "unif(0, 1)", "unif(-1, 1)"],
    "p": ["flip(0.5)", "flip(0.25)"],
    "q": ["False"],
    "f": ["0.5", "-1.25"],
    "s": ["'u'"],
    "xs": ["[0, 1, 2]", "[2, 0, 1]"],
    "ys": ["xs"],
    "zs": ["[]", "[1]"],
    "grid": ["[[1, 2], [3, 4]]", "[[0, 1]] * 2"],
    "d": ["{0: 1, 1: 0}"],
    "e": ["d", "{2: 2}"],
    "seen": ["set()", "{1}"],
    "o": ["None"],
    "t": ["(0, 1)"],
    "h": ["abs", "lambda v: v + 1"],
    "it": ["iter([3, 1, 4, 1])", "iter(xs)", "(v + a for v in xs)", "(u * v for u in xs for v in (1, -1))"],
}
COUNTER = """def counter(n):
    def step(by=1):
        nonlocal n
        n += by
        return n
    return step
tick = counter(0)
"""

# Each form names the kinds of its holes: Integer, small Natural, Wide integer, Boolean, Float, String, List,
# Dict, sEt, Tuple, Optional integer, iteratoR, and a Function of an integer, G.
_FORMS = {
    "I": """a | b | c | a | b | c | 0 | 1 | 2 | -1 | 3 | N
        unif(0, 2) | unif(-2, -1) | unif(0, N) | binomial(N, 0.25) | categorical([0.2, 0.0, 0.8])
        (I + I) | (I - I) | (I * I) | (I // 2) | (I // -3) | (I % 3) | (I % -2) | (I // (N + 1)) | (I + I)
        (I & I) | (I |I) | (I ^ I) | (I << N) | (I >> N) | (~I) | (-I) | abs(I) | (I ** 2) | divmod(I, -2)[B]
        (W % 7) | (W % -3) | (W >> 70) % 4 | (W & 3) | (W // 2**33 % 5) | max(-2, min(W, 2)) | pow(I, N, 5)
        (unif(0, 20) - 9) | (I if B else I) | (I or I) | (I and I) | (B + B) | min(I, I) | max(I, I, I)
        len(L) | sum(L) | int(F) | round(F) | math.floor(F) | math.ceil(F) | math.gcd(I, I)
        (L + [I])[0] | (L + [I, I, I])[N] | ([0] + L)[-1] | max(L, default=I) | L.count(I) | (L + [1]).index(1)
        min(L + [I], key=G) | math.prod(L[:2]) | len(S) | S.count('u') | S.find(S) | ord((S + 'a')[0]) % 3
        D.get(I, I) | len(D) | sum(D.values()) | [0, *D][-1] | max(D, key=abs, default=I) | len(E) | sum(E)
        min(E, default=I) | (6 // I if B else 0) | next((v for v in L if v > I), I) | next(R, I) | sum(R)
        categorical([[0.5, 0.5], [0.1, 0.9], [1.0, 0.0]][N]) | sum(u * v for u, v in zip(L, L))
        sum(k * v for k, v in enumerate(L, I)) | grid[B][B] | grid[N % 2][-1] | (lambda v, k=2: v - k)(I)
        G(I) | G(I) | tick() | tick(I) | (O or 0) | len(T) | (T + (I,))[0] | sum(T) | int(str(I)) | int(B)
        (lambda *vs, **named: sum(vs) + len(named))(*L, k=I) | (I).bit_length() | range(1, 9, 2)[N]
        {(u, v): u - v for u in range(3) for v in (False, True)}[N, B] | len(range(I, I))""",
    "N": "0 | 1 | 2 | unif(0, 1) | (a % 3) | (c % 3) | (b % 2)",
    "W": """w | w | 2**64 | (I * 1000003) | (I * 2**70) | (W + W) | (W - I) | (-W) | (W * 3) | (W * I) | abs(W)
        (W // -5) | (W >> N) | (W << N) | (W ^ W) | (W & W) | (W |I) | (~W) | (W if B else I) | min(W, W)""",
    "B": """p | q | p | flip(0.5) | flip(0.3) | flip(0.9 if B else 0.2) | flip(N / 4) | True | False
        (I < I) | (I <= I) | (I == I) | (I != I) | (I < I <= I) | (F < F) | (F == I) | (S == S) | (I > I)
        (W < W) | (W == W) | (W >= I) | (not B) | (B and B) | (B or B) | (B ^ B) | (B == B) | (B & B)
        (B if B else B) | bool(L) | (S < S) | (S in S) | S.startswith(S) | (I in L) | (I not in D) | (I in E)
        (L == L) | (L < L) | ((I, B) <= (I, B)) | (xs is ys) | (d is e) | any(v > I for v in L) | (T < T)
        all(B for v in L) | (O is None) | (O == I) | (O == O) | (E <= E) | (E == E) | (D == D) | (T == T)
        (I in range(I, I)) | (I in R) | E.isdisjoint(L) | isinstance(O, int) | (not I) | math.isclose(F, F)
        (I in D.values()) | (T in [(0, 1), (1,), ()]) | isinstance(F, float) | (type(O) is int)
        (I in range(4, -3, -2)) | (frozenset(E) in {frozenset(L), frozenset()}) | isinstance(O, bool |None)
        reachable([(0, 1, B), (1, 2, B), (2, 0, B)], 0, directed=True)[N]""",
    "F": """f | 0.1 | -0.5 | (I * 0.1) | (F + F) | (F - F) | (I / 3) | (F if B else I) | math.sqrt(N) | (F * F)
        (F // 0.25) | (F % 0.75) | abs(F) | round(F, 1) | max(F, F) | float(I) | math.exp(N) | (2 ** -N)
        sum(v / 10 for v in L) | math.log(N + 1) | math.fsum([F, F]) | math.hypot(I, N) | math.copysign(F, I)""",
    "S": """s | 'u' | 'v' | '' | (S + S) | categorical({'u': 0.25, 'w': 0.75}) | str(I) | 'uvw'[N] | S.upper()
        (S * N) | S[::-1] | S[N:] | S.replace('u', S) | '-'.join(map(str, L)) | (S if B else S) | str(B)
        f'{a}:{p}' | ('%d' % I) | '{:>3}'.format(I) | max(S, S) | str(O) | (S or S) | ''.join(sorted(S))""",
    "L": """xs | ys | zs | xs | [I, I] | [I] | (L + L) | L[1:] | L[:I] | L[I:] | L[::-1] | L[I::2] | L[I:I:-1]
        sorted(L) | sorted(L, key=abs, reverse=B) | [v + 1 for v in L if v != I] | list(range(N)) | L.copy()
        (L if B else L) | ([I] * N) | list(reversed(L)) | list(D.values()) | list(D) | sorted(E) | grid[B]
        list(R) | list(T) | [*L, I] | (L or L) | list(range(I, I, -1))[:3] | [u + v for u in L[:2] for v in T]
        [k(1) for k in [lambda u: u + v for v in L]] | [len(v) for v in S.split('u')]""",
    "D": """d | e | d | {I: I} | {I: I, I: I} | dict(zip(L, L)) | {v: I for v in L} | {**D, I: I} | (D |D)
        (D if B else D) | D.copy() | dict.fromkeys(L, I) | dict(enumerate(L)) | {v: k for k, v in D.items()}""",
    "E": """seen | seen | {I, I} | set(L) | (E |E) | (E & E) | (E - E) | (E ^ E) | {v % 2 for v in L}
        frozenset(L) | E.union(L) | (D.keys() & E) | (E if B else E) | set(T)""",
    "T": "t | (I, I) | (I,) | () | tuple(L[:2]) | (T + T) | T[::-1] | T[N:] | (T if B else T) | divmod(I, 2)",
    "O": "o | None | I | (I if B else None) | D.get(I) | (O if B else O)",
    "R": """it | it | iter(L[:]) | (v for v in R if v != I) | (u + v for u in L[:2] for v in range(N)) | iter(list(D))
        (k + v for k, v in enumerate(R)) | map(min, R, R) | reversed(range(N))
        map(G, L[:]) | filter(G, L[:]) | (v + I for v in L[:]) | reversed(L[:]) | iter(T)
        map(max, L[:], L[:]) | (u - v for u, v in zip(L[:], R))""",
    "G": "h | abs | (lambda v: v % 2) | (lambda v: v + a) | (lambda v: -v) | (G if B else G) | tick",
}
_STATEMENTS = """a = I | b = I | c = I | a += I | p = B | q = B | f = F | s = S | a, b = b, I | a = I | q = B | b = I
    observe(B or B) | observe(I != I) | observe(flip(0.7), B) | observe(unif(0, 2), O) | b -= I | a = b = I
    ys = L | zs = list(L) | zs.append(I) | xs[N] = I | xs[N] += I | ys += [I] | zs.insert(I, I) | zs.extend(L)
    a = zs.pop() if zs else I | xs.sort() | xs.reverse() | a, *zs = [I] + L | b = [I, *L].pop(-N % 1) | w = W
    (xs if B else ys).append(I) | zs[N:] = [I] | b = (xs + zs).pop(N) | xs[N], xs[N] = I, xs[N] | del zs[I:I]
    zs *= N | zs.clear() | ys.sort(key=abs, reverse=B) | grid[B][B] = I | grid[B] = [I, I] | ys = grid[B]
    grid.reverse() | d[I] = I | d[N] = d.get(N, 0) + 1 | D.setdefault(I, I) | b = D.pop(I, I) | e = D
    e.update(D) | e |= D | seen.add(I) | seen.discard(I) | seen |= E | seen -= E | seen = set(E) | seen ^= E
    o = O | t = T | h = G | s += (S)[:2] | f *= F | tick = counter(I) | *zs, b = T + (I,) | q = (b := I) > I
    (a, b), q = (I, I), B | print(I, S) | it = iter(L) | it = map(abs, R) | a = next(it, I) | it = reversed(L)
    it = (v for v in L if B) | b = e.popitem()[1] if e else I | a = {I}.pop() | zs = [v for v in L if B]"""
_RISKY = """a = I // I | b = L[I] | a = D[I] | assert B or B | c = late | late = I | p = flip(F) | zs.remove(I)
    a, b = L | a = O + 1 | f = math.log(I) | a = max(L) | del d[I] | seen.remove(I) | a = unif(I, I) | a = T[I]
    b = int(S) | q = O < I | a = next(R) | f = F / F | a = I << I | b = L.index(I) | s = S[I] | f = I ** I"""
_LOOPS = """for b in range(2): | for a in range(N): | for b in L[:2]: | for a, b in enumerate(L[:2]): | for b in T:
    for a, b in list(D.items())[:2]: | for a, b in zip(L[:2], R): | for s in S[:2]: | for b in range(N, 0, -1):
    for _, b in zip(range(3), L): | for _, b in zip(range(3), R): | for a, b in D.items(): | for b in reversed(L):
    for a, b in zip(T, L, strict=B): | for a, b in zip(R, T, strict=B):"""
_ATOMS = """a < 1 | a == b | b % 2 == 0 | c > 0 | p | q | p or q | a + b < c | f < 0.3 | s < 'v' | xs[0] == 0
    len(zs) > 1 | a in seen | a * b > 1 | a // -2 == b | o is None | w > 0 | d.get(0) == 1 | t < (1,)"""
_PARTIAL_ATOMS = "zs[0] > 0 | 6 // c == 3 | e[2] > a"
VALUES = [
    "a",
    "b",
    "(a, p)",
    "f",
    "s",
    "xs",
    "zs",
    "list(d.items())",
    "seen",
    "(ys, e)",
    "grid",
    "o",
    "t",
    "tick(0)",
    "list(it)",
    "h(2)",
    "w > 5",
]


def _listed(text):
    """Python's own `|` is written with no space after it."""
    return re.split(r" \| |\n\s*", text)


FORMS = {kind: _listed(text) for kind, text in _FORMS.items()}
STATEMENTS, RISKY, LOOPS, ATOMS = map(_listed, (_STATEMENTS, _RISKY, _LOOPS, _ATOMS))
PREDICATES = ATOMS + _listed(_PARTIAL_ATOMS)
_HOLE = re.compile(rf"\b[{''.join(FORMS)}]\b")
_LEAVES = {kind: [form for form in forms if not _HOLE.search(form)] for kind, forms in FORMS.items()}
_LEAVES["R"] = ["it", "iter(t)", "iter(xs[:])"]


class Case(NamedTuple):
    source: str
    predicates: list[str]
    condition: str
    number: str
    value: str = "None"


def generate(random, repeating=False):
    """If `repeating`, its main part is a short loop or recursion whose length is random."""
    writer = _Writer(random)
    lines = [line for _ in range(random.choice([0, 0, 1, 2])) for line in writer.function()]
    lines += writer.repetition() if repeating else writer.block(random.randint(1, 4), 2, False, False)
    atoms = random.sample(ATOMS, 2)
    condition = random.choice(["{0}", "({0}) and ({1})", "({0}) or not ({1})"]).format(*atoms)
    predicates = random.sample(PREDICATES, random.randint(0, 2))
    predicates += [f"{random.choice('abc')} {random.choice(['<', '==', '>='])} {writer.term()}"][
        : random.randint(0, 1)
    ]
    body = "\n".join(lines) + "\n"
    changed = [value for value in VALUES if not _names(value).isdisjoint(_names(body))]
    value = random.choice(changed or VALUES)
    used = _names(" ".join([body, condition, value, *predicates, "a b xs d"]))
    start = [f"{name} = {random.choice(values)}\n" for name, values in START.items() if name in used]
    wide = WIDE if random.random() < 0.2 else "w = unif(-1, 0) * 2**33 + 5\n"
    prelude = "".join(
        ["import math\nfrom holtzen import *\n", *start, wide * ("w" in used), COUNTER * ("tick" in used)]
    )
    return Case(prelude + body, predicates, condition, "a + b", value)


def _names(text):
    return set(re.findall(r"[a-z]+", text))


class _Writer:
    def __init__(self, random):
        self.random = random
        self.functions = []

    def fill(self, form, depth):
        """A function could lengthen the list under a comprehension for ever, so none is called in one."""
        functions, self.functions = self.functions, [] if " for " in form else self.functions
        filled = _HOLE.sub(lambda hole: self.expression(hole[0], depth - 1), form)
        self.functions = functions
        return filled

    def expression(self, kind, depth):
        forms = FORMS[kind]
        if kind == "I" and self.functions and depth > 0 and self.random.random() < 0.2:
            forms = [f"{name}(I)" for name in self.functions]
        elif depth <= 0 or self.random.random() < 0.3:
            forms = _LEAVES[kind]
        return self.fill(self.random.choice(forms), depth)

    def term(self):
        """An integer that draws nothing, for a predicate."""
        left, right = (self.random.choice(["a", "b", "c", "2", "-1", "len(xs)", "xs[1]"]) for _ in "12")
        return f"{left} {self.random.choice(['+', '-', '*', '//', '%', '&'])} {right}"

    def function(self):
        name = f"g{len(self.functions)}"
        body = self.block(self.random.randint(1, 2), 2, False, True)
        if self.random.random() < 0.3:
            body = ["if 0 < c < 3:", f"    return {name}(c - 1) + {self.expression('I', 1)}", *body]
        shared = sorted(_names(" ".join(body)) & ({*START, "w", "tick"} - {"c"}))
        self.functions.append(name)
        lines = [f"global {', '.join(shared)}"] * bool(shared) + body
        return [f"def {name}(c):", *_indented([*lines, f"return {self.expression('I', 0)} + c"])]

    def repetition(self):
        looping = self.random.random() < 0.5
        first, second = (self.block(self.random.randint(least, 2), 1, looping, False) for least in (1, 0))
        if looping:
            return ["k = 0", "while k < 3 and flip(0.75):", *_indented(["k += 1", *first, *second])]
        value = self.expression(self.random.choice("IL"), 1)
        passed = self.random.choice(["v", "v + [a]", "v[1:]", "[u for u in v if u != a]"])
        again = [
            f"if k < 2 and flip(0.75): v = [len([r(k + 1, {passed})]), *v[:1]]",
            "if k < 1 and flip(0.5): return r(k + 1, v)",
        ]
        body = [*first, *again, *second, f"return {value}, v"]
        shared = sorted(_names(" ".join(body)) & {*START, "w", "tick"})
        return [
            "def r(k, v):",
            *_indented([f"global {', '.join(['b', *shared])}", *body]),
            "b += len(r(0, [1, 0])[1])",
        ]

    def block(self, length, depth, in_loop, in_function):
        return [line for _ in range(length) for line in self.statement(depth, in_loop, in_function)]

    def statement(self, depth, in_loop, in_function):
        def body(looping=in_loop):
            return _indented(self.block(self.random.randint(1, 2), depth - 1, looping, in_function))

        roll = self.random.random()
        if depth and roll < 0.2:
            lines = [self.fill("if B:", 2), *body()]
            lines += [self.fill("elif B:", 2), *body()] if roll < 0.04 else []
            return lines + (["else:", *body()] if roll < 0.1 else [])
        if depth and roll < 0.22:
            counter = f"n{depth}"
            count = [f"{counter} += 1", f"if {counter} > 4:", "    break"]
            return [f"{counter} = 0", self.fill("for b in L:", 1), *_indented(count), *body(True)]
        if depth and roll < 0.31:
            head = self.fill(self.random.choice(LOOPS), 1)
            return [head, *body(True), *(["else:", *body()] if roll < 0.24 else [])]
        if depth and roll < 0.35:
            counter, step = f"n{depth}", self.random.choice(["1", "unif(1, 2)"])
            head = self.fill(f"while {counter} < 2 and B:", 1)
            return [f"{counter} = 0", head, f"    {counter} += {step}", *body(True)]
        jumps = ["break", "continue"] * in_loop + ["return I"] * in_function
        if jumps and roll > 0.7:
            return [self.fill("if B:", 2), *_indented([self.fill(self.random.choice(jumps), 1)])]
        return [self.fill(self.random.choice(RISKY if 0.35 < roll < 0.38 else STATEMENTS), 3)]


def _indented(lines):
    return [f"    {line}" for line in lines]
