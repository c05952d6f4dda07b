"""A seeded share of the inputs that `python -m tests.fuzz` tries."""

import pytest

from tests.fuzz import READERS, fuzz


@pytest.mark.parametrize("reader", READERS)
def test_damaged_input_is_read_or_refused_at_a_place(reader, tmp_path):
    outcomes = {fuzz(reader, seed, tmp_path) for seed in range(150)}
    assert outcomes == {True, False}
