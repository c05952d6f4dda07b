# Snakes and ladders, for 50 turns.
from holtzen import *

JUMPS = {4: 14, 9: 31, 17: 7, 20: 38, 28: 84, 40: 59, 51: 67, 54: 34, 62: 19, 64: 60, 71: 91, 87: 24, 99: 78}
square = 0
for _ in range(50):
    roll = unif(1, 6)
    if square + roll <= 100:
        square = JUMPS.get(square + roll, square + roll)
