# Two-terminal reliability of a sparse random graph, its links listed in no useful order.
from holtzen import *

links = [(a, b, flip(0.8)) for a, b in data("edges")]
ok = reachable(links, 0)[1]
