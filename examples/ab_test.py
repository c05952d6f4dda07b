"""Is a new page better than the old one? The model is a function, and the counts are synthetic.

python examples/ab_test.py
"""

import holtzen
from holtzen import beta, binomial, observe


def conversion_rate(visits, sales):
    rate = beta(1, 1)
    observe(binomial(visits, rate), sales)
    return rate


def lift(old, new):
    return conversion_rate(*new) - conversion_rate(*old)


print(holtzen.infer(lift, "result > 0", "E[result]", data={"old": (400, 31), "new": (380, 42)}))
