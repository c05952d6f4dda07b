# A biased shuffle: writes at a random index, through a function.
# method: exact
# query: deck[0] == 1
# expect: 9605/46656
from holtzen import *


def swap(items, i, j):
    items[i], items[j] = items[j], items[i]


deck = list(range(6))
for i in range(6):
    swap(deck, i, unif(0, 5))
