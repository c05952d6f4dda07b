# The year in which mining disasters became rarer.
from holtzen import *

years = data("year")
change = unif(min(years), max(years))
early = exponential(1)
late = exponential(1)
for year, count in zip(years, data("disasters"), strict=True):
    observe(poisson(early if year < change else late), count)
