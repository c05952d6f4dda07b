# Who carries a recessive allele, in a family with marriages between cousins.
from holtzen import *

genes = []
for parents, affected in zip(data("parents"), data("affected"), strict=True):
    if parents is None:
        pair = (flip(0.1), flip(0.1))
    else:
        mother, father = parents
        pair = (genes[mother][unif(0, 1)], genes[father][unif(0, 1)])
    genes.append(pair)
    observe(flip(0.9 if pair[0] and pair[1] else 0.01), affected)
carrier = sum(genes[-1]) == 1
