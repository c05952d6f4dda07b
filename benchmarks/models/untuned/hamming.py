# How often a Hamming (15, 11) code delivers its message over a noisy channel.
from holtzen import *

N = data("n", 15)
CHECKS = [2**power for power in range(N.bit_length())]
word = [0] * (N + 1)
for place in range(1, N + 1):
    if place not in CHECKS:
        word[place] = unif(0, 1)
for check in CHECKS:
    word[check] = sum(word[place] for place in range(1, N + 1) if place & check) % 2

received = [bit ^ flip(0.02) for bit in word]
syndrome = 0
for place in range(1, N + 1):
    if received[place]:
        syndrome ^= place
received[syndrome] ^= 1
ok = received[1:] == word[1:]
