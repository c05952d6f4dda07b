# Whether anyone draws their own name.
from holtzen import *

names = list(range(10))
for i in range(9, 0, -1):
    j = unif(0, i)
    names[i], names[j] = names[j], names[i]
own = sum(names[i] == i for i in range(10))
