% A 7 x 7 grid, its nodes numbered row by row.
0.9::link(_, _).

joined(From, To) :- To >= 7, From is To - 7, link(From, To).
joined(From, To) :- To mod 7 > 0, From is To - 1, link(From, To).
joined(From, To) :- To mod 7 < 6, From is To + 1, link(To, From).
joined(From, To) :- To < 42, From is To + 7, link(To, From).

reach(0).
reach(To) :- joined(From, To), reach(From).

answer(1) :- reach(48).
query(answer(1)).
