"""The kernel that turns cells into groups of units, against NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skbm._kernels.one_hot import write_groups


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.sampled_from(["f4", "f8"]))
def test_a_cell_turns_on_its_unit_or_leaves_a_missing_value(sizes, dtype):
    rng, sizes = np.random.default_rng(0), np.array(sizes, np.int64)
    cells = rng.integers(-1, sizes + 1, (30, len(sizes))).astype(float)
    cells[::7] = np.nan
    codes = np.concatenate([np.arange(size, dtype=float) for size in sizes])
    starts = (sizes + 1).cumsum() - sizes  # a unit of another kind lies before each group
    out = np.full((30, (sizes + 1).sum()), 7, dtype)
    write_groups(cells, codes - 1, codes, sizes, starts, out)
    assert (out[:, starts - 1] == 7).all()
    for column, start, size in zip(cells.T, starts, sizes, strict=True):
        flags = column[:, None] == np.arange(size)
        wanted = np.where(flags.any(axis=1)[:, None], flags, np.nan)
        assert_array_equal(out[:, start : start + size], wanted)
