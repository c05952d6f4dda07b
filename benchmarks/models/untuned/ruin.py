# A gambler who stops at nothing or at 50.
from holtzen import *

money = 20
for _ in range(1000):
    if money == 0 or money == 50:
        break
    money += 1 if flip(0.49) else -1
