"""Does a hiring rule that never sees the group still favour one? The population is synthetic.

    holtzen infer examples/fairness.py --query hired --given minority
    holtzen infer examples/fairness.py --query hired --given "not minority"

The first rate is under four fifths of the second, because experience differs between the groups.
"""

from holtzen import *


def classifier(score, experience):
    if score > 75:
        return True
    return score > 55 and experience > 5


minority = flip(0.3)
score = normal(60, 10)
experience = gamma(4, 1.0 if minority else 0.6)
hired = classifier(score, experience)
print(f"minority: {minority}, hired: {hired}")
