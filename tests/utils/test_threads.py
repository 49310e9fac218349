"""How work is shared among threads."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skbm._utils.threads import TASK_COST, Workers


@pytest.fixture
def eager_threads():
    """In place of the suite's fixture, so that work is shared as it is for users."""


def test_only_work_that_repays_waking_the_threads_is_shared():
    with Workers(8) as workers:
        assert workers.share(64, TASK_COST / 6400) == [slice(0, 64)]
        assert len(workers.share(64, TASK_COST / 32)) == 8
        assert workers.threads_for_rounds(TASK_COST / 100, n_rounds=1) == 1
        assert workers.threads_for_rounds(TASK_COST / 100, n_rounds=200) == 8


@given(st.integers(0, 500), st.floats(0, 10 * TASK_COST), st.integers(1, 16))
def test_every_piece_is_in_one_short_task(n_pieces, cost_each, n_jobs):
    with Workers(n_jobs) as workers:
        tasks = [np.arange(n_pieces)[part] for part in workers.share(n_pieces, cost_each)]
    assert [piece for task in tasks for piece in task] == list(range(n_pieces))
    assert all(len(task) == 1 or len(task) * cost_each <= TASK_COST for task in tasks)
