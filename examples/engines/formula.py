"""An engine that answers one known function from a formula. Run: python examples/engines/formula.py"""

import math

import holtzen

MODEL = """
def shared_birthday(people):
    return len({unif(1, 365) for _ in range(people)}) < people

clash = shared_birthday(data("people", 23))
party = flip(0.9) if clash else flip(0.2)
"""


class Birthday:
    """The birthday problem in closed form."""

    name = "birthday"
    functions = {"shared_birthday"}

    def bid(self, subquery):
        if not subquery.call or subquery.call.name not in self.functions:
            raise holtzen.Decline("it is not a call of shared_birthday")
        return holtzen.Bid("exact", 1, "the chance of no clash is a product")

    def solve(self, subquery, bid, budget):
        (people,) = subquery.call.arguments
        distinct = math.prod(1 - earlier / 365 for earlier in range(people))
        return holtzen.from_distribution(subquery, {False: distinct, True: 1 - distinct})


if __name__ == "__main__":
    holtzen.register_engine(Birthday())
    print(holtzen.infer(MODEL, "party"))
