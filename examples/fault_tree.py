"""Will the cooling fail within a year, when the failure rates are uncertain? The figures are synthetic.

    holtzen infer examples/fault_tree.py --query failure
    holtzen infer examples/fault_tree.py --query no_power --query "E[pump_rate]" --given failure

The pumps share one unknown rate, so they fail together more often than its mean suggests.
"""

import math

from holtzen import *


def fails(rate, years=1):
    return flip(1 - math.exp(-rate * years))


pump_rate = gamma(2, 40)
generator_rate = gamma(3, 30)

no_power = flip(0.02) and fails(generator_rate)
no_flow = sum(fails(pump_rate) for _ in range(3)) >= 2
valve_stuck = flip(0.001)
failure = no_power or no_flow or valve_stuck
print(f"failure: {failure}")
