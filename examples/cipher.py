"""Break a Caesar cipher whose sender mistypes one letter in ten. The message and letter weights are synthetic.

    holtzen infer examples/cipher.py --data ciphertext=tllahaaolvskzahapvu --query "MAP[key]"

With no ciphertext, `python examples/cipher.py` makes one up.
"""

from holtzen import *

ALPHABET = "abcdefghijklmnopqrstuvwxyz"
WEIGHTS = [8 if letter in "etaoin" else 4 if letter in "shrdlu" else 1 for letter in ALPHABET]
FREQUENCIES = [weight / sum(WEIGHTS) for weight in WEIGHTS]

key = unif(0, 25)
sent = []
for seen in data("ciphertext", [None] * 20):
    typed = unif(0, 25) if flip(0.1) else categorical(FREQUENCIES)
    sent.append(ALPHABET[(typed + key) % 26])
    observe(sent[-1], seen)
print(f"key {key}:", *sent)
