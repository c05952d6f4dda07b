# A desk that serves three people a tick, with Poisson arrivals.
from holtzen import *

waiting = 0
for _ in range(100):
    waiting = max(waiting + poisson(2.7) - 3, 0)
