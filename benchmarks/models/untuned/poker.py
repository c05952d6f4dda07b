# Five cards dealt from a deck.
from holtzen import *

deck = [(rank, suit) for rank in range(13) for suit in range(4)]
hand = [deck.pop(unif(0, len(deck) - 1)) for _ in range(5)]
ranks = [rank for rank, _ in hand]
flush = all(suit == hand[0][1] for _, suit in hand)
one_pair = len(set(ranks)) == 4
