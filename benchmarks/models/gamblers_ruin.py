from holtzen import *

goal = data("goal", 100_000)
money = goal // 4
while 0 < money < goal:
    reward(1)
    money += 1 if flip(0.5) else -1
