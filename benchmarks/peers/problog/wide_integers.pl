% The integers split into bits, with the comparator and adder written by hand.
% Each predicate speaks of the lowest I bits.
0.5::a(_).
0.5::b(_).
0.5::c(_).

odd(I) :- a(I), \+ b(I).
odd(I) :- \+ a(I), b(I).

carry(I) :- I > 0, J is I - 1, carry(J), odd(I).
carry(I) :- I > 0, a(I), b(I).

sum_bit(I) :- J is I - 1, odd(I), \+ carry(J).
sum_bit(I) :- J is I - 1, \+ odd(I), carry(J).

adds_up(0).
adds_up(I) :- I > 0, J is I - 1, adds_up(J), (sum_bit(I), c(I) ; \+ sum_bit(I), \+ c(I)).

less(I) :- I > 0, J is I - 1, less(J), \+ odd(I).
less(I) :- I > 0, \+ a(I), b(I).

disjoint(0).
disjoint(I) :- I > 0, J is I - 1, disjoint(J), (\+ a(I) ; \+ b(I)).

answer(1) :- less(32).
answer(2) :- adds_up(32), \+ carry(32).
answer(3) :- disjoint(32).

% The sum is grounded first, so that the three integers' bits are interleaved in the diagram.
query(answer(2)).
query(answer(1)).
query(answer(3)).
