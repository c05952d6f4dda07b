from holtzen import *

flu = flip(0.05)
temperature = normal(38.8, 0.6) if flu else normal(36.9, 0.4)
cough = flip(0.8) if flu else flip(0.1)
observe(cough and temperature > 37.8)
