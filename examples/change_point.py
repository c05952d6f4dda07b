"""On which day did a service's latency change, and by how much? The measurements are synthetic.

    holtzen infer examples/change_point.py --query "MAP[day]" --query "E[after - before]"

Give your own with --data FILE, as a CSV column named `latency`. A day may be empty.
"""

from holtzen import *

latency = data("latency", [101, 97, 104, 99, 95, 102, None, 103, 106, 111, 108, 114, 107, 112, 109, 113])

day = unif(1, len(latency) - 1)
before = normal(100, 20)
after = normal(100, 20)
for today, seen in enumerate(latency):
    observe(normal(before if today < day else after, 4), seen)
print(f"from {before:.0f} ms to {after:.0f} ms on day {day}")
