# Whether two people in a room share a birthday.
from holtzen import *

birthdays = [unif(1, 365) for _ in range(data("people", 60))]
shared = len(set(birthdays)) < len(birthdays)
