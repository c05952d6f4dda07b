# The Rasch model: each answer depends on a pupil's ability and a question's difficulty.
import math

from holtzen import *

answers = data("answers")
ability = [normal(0, 1) for _ in answers]
difficulty = [normal(0, 1) for _ in answers[0]]
for pupil, row in enumerate(answers):
    for question, right in enumerate(row):
        observe(flip(1 / (1 + math.exp(difficulty[question] - ability[pupil]))), right)
