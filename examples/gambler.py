"""A gambler needs 10 and has 3. Each bet is 1, or as bold as can help. Which is best?

holtzen analyze examples/gambler.py --query "money == 10"
"""

from holtzen import *

money = 3
while 0 < money < 10:
    bet = min(money, 10 - money) if nondet() else 1
    money += bet if flip(0.4) else -bet
