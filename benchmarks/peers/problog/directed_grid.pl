% An 8 x 8 grid, its nodes numbered row by row.
0.9::link(From, To) :- To >= 8, From is To - 8.
0.9::link(From, To) :- To mod 8 > 0, From is To - 1.

reach(0).
reach(To) :- link(From, To), reach(From).

answer(1) :- reach(63).
query(answer(1)).
