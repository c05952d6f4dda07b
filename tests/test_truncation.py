"""Programs with many unbounded counts, against recurrences on SciPy's masses."""

import numpy as np
import pytest
from scipy import stats

import holtzen

QUEUE = """
from holtzen import *
waiting = 0
for _ in range(12):
    waiting = max(waiting + poisson(2.7) - 3, 0)
"""


def queue_lengths():
    lengths, arrivals = np.ones(1), stats.poisson.pmf(np.arange(150), 2.7)
    for _ in range(12):
        summed = np.convolve(lengths, arrivals)
        lengths = np.concatenate([[summed[:4].sum()], summed[4:]])
    return lengths


def test_a_queue_with_poisson_arrivals():
    lengths = queue_lengths()
    mean = lengths @ np.arange(len(lengths))
    variance = lengths @ (np.arange(len(lengths)) - mean) ** 2
    answers = holtzen.infer(QUEUE, "waiting > 5", "E[waiting]", "Var[waiting]").answers
    assert {answer.method for answer in answers} == {"numeric"}
    assert [answer.value for answer in answers] == pytest.approx(
        [lengths[6:].sum(), mean, variance], rel=1e-6
    )


def test_an_event_that_needs_the_far_tails():
    result = holtzen.infer(QUEUE, "waiting > 70", engines="quadrature")
    assert result.value == pytest.approx(queue_lengths()[71:].sum(), rel=1e-6, abs=0)


def test_an_event_past_every_cut_is_not_called_impossible():
    with pytest.raises(holtzen.NoAnswer):
        holtzen.infer(QUEUE, "waiting > 900", engines="quadrature")


def test_a_hidden_count_under_evidence():
    seen, counts = [3, 0, 6, 2, 2, 9], np.arange(200)
    source = f"""
from holtzen import *
n = 0
for count in {seen}:
    n = n // 2 + geometric(0.4)
    observe(poisson(n), count)
"""
    weights = (counts == 0) * 1.0
    for count in seen:
        weights = (
            weights @ stats.geom.pmf(counts - counts[:, None] // 2, 0.4) * stats.poisson.pmf(count, counts)
        )
    mean, evidence = holtzen.infer(source, "E[n]", "log_evidence").answers
    assert (mean.method, evidence.method) == ("numeric", "numeric")
    assert mean.value == pytest.approx(weights @ counts / weights.sum(), rel=1e-6)
    assert evidence.value == pytest.approx(np.log(weights.sum()), rel=1e-6)
