"""How many packets does it take to collect all six cards?

holtzen infer examples/coupons.py --query "E[packets]" --query "packets > 20"
"""

from holtzen import *

cards, packets = set(), 0
while len(cards) < 6:
    cards.add(unif(1, 6))
    packets += 1
