# query: guests == 0
# expect: 2/5
# query: plenty
# expect: 2/5
from holtzen import *


def slices_each(n):
    observe(flip(0.5))
    return 8 // n


guests = unif(0, 3)
plenty = guests != 0 and slices_each(guests) >= 4
