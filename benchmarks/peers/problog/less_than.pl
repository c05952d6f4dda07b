% The integers split into bits by hand. less(I) compares the lowest I bits.
0.5::a(_).
0.5::b(_).

less(I) :- I > 0, \+ a(I), b(I).
less(I) :- I > 0, J is I - 1, less(J), (\+ a(I) ; b(I)).

answer(1) :- less(12).
query(answer(1)).
