# A fault tree whose gates share some of their inputs. The last gate is the top event.
from holtzen import *

failed = [flip(p) for p in data("rates")]
for kind, inputs in data("gates"):
    states = [failed[i] for i in inputs]
    if kind == "and":
        failed.append(all(states))
    elif kind == "or":
        failed.append(any(states))
    else:
        failed.append(sum(states) >= 2)
top = failed[-1]
