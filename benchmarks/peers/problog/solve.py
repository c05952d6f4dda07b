"""Print the probability of each `answer(N)` of a ProbLog program in order, computed with SDDs."""

import sys
from pathlib import Path

from problog.program import PrologString
from problog.sdd_formula import SDD

path, *options = sys.argv[1:]
program = PrologString(Path(path).read_text())
answers = SDD.create_from(program, sdd_auto_gc="--minimize" in options).evaluate()
for query in sorted(answers, key=str):
    print("answer", answers[query])
