# The same shuffle, built from the front.
from holtzen import *

deck = list(range(data("n", 3)))
for i in range(len(deck)):
    j = unif(0, i)
    deck[i], deck[j] = deck[j], deck[i]
