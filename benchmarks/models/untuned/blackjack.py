# A player who stands on 16 against a dealer who stands on 17, with an endless shoe.
from holtzen import *


def play(stand):
    total, aces = 0, 0
    while total < stand:
        card = min(unif(1, 13), 10)
        if card == 1:
            total, aces = total + 11, aces + 1
        else:
            total += card
        if total > 21 and aces > 0:
            total, aces = total - 10, aces - 1
    return total


player, dealer = play(16), play(17)
win = player <= 21 and (dealer > 21 or player > dealer)
