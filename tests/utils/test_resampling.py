"""Systematic resampling draws each item within one of its expected count, and without bias."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skbm._utils.resampling import systematic

WEIGHTS = st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=20).map(np.array)


@given(WEIGHTS, st.integers(0, 200), st.floats(0.01, 0.99))
def test_each_count_is_within_one_of_its_expectation(weights, count, offset):
    drawn = systematic(weights, count, offset)
    expected = count * weights / weights.sum()
    assert len(drawn) == count
    assert (abs(np.bincount(drawn, minlength=len(weights)) - expected) < 1 + 1e-9).all()


@given(WEIGHTS, st.integers(1, 50))
def test_rows_of_weights_are_drawn_as_each_is_alone(weights, count):
    rows = np.array([weights, weights[::-1]])
    assert_array_equal(systematic(rows, count), [systematic(row, count) for row in rows])


def test_a_uniform_offset_is_unbiased():
    weights = np.array([0.03, 0.55, 0.0, 0.42])
    offsets = (np.arange(1000) + 0.5) / 1000
    counts = [np.bincount(systematic(weights, 7, offset), minlength=4) for offset in offsets]
    assert_allclose(np.mean(counts, axis=0), 7 * weights, atol=2e-3)
