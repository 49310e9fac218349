"""Samples under given values, lists and ranges."""

import numpy as np
import pytest
from linear_table import regression
from numpy.testing import assert_allclose

from skbm import RBM, BoltzmannMachine, RBMClassifier


@pytest.fixture(scope="module")
def rbm():
    return RBM(32, random_state=0).fit(regression(500))


def test_ranges_and_lists_agree_with_filtering(rbm):
    given, free = {"x2": slice(0.2, 1.1), "g": ["a", "b"]}, rbm.sample(20_000, random_state=0)
    kept, drawn = free[free.x2.between(0.2, 1.1) & (free.g != "c")], rbm.sample(600, given=given)
    assert drawn.x2.between(0.2, 1.1).all()
    assert set(drawn.g) == {"a", "b"}
    assert_allclose(drawn[["x2", "y"]].mean(), kept[["x2", "y"]].mean(), atol=0.15)
    chances = rbm.conditional("g", {"y": slice(2.5, None)})
    assert_allclose(chances, free.g[free.y >= 2.5].value_counts(True).sort_index(), atol=0.03)
    with pytest.raises(ValueError, match=r"given sets 'y' to slice.*no training row"):
        rbm.sample(given={"y": slice(50, 60)})
    with pytest.raises(ValueError, match="a range needs an ordinal column"):
        rbm.sample(given={"g": slice("a", "b")})


def test_ranges_in_other_machines():
    rows, given = regression(200), {"y": slice(None, 0), "g": {"c"}}
    machine = BoltzmannMachine(2, n_iter=5, random_state=0).fit(rows)
    classifier = RBMClassifier(4, objective="generative", n_iter=5, random_state=0)
    classifier.fit(rows, rows.x1 > 0)
    for drawn in machine.sample(9, given=given), classifier.sample(9, True, given=given)[0]:
        assert ((drawn.y <= 0) & (drawn.g == "c")).all()


def test_a_pandas_row_is_given(rbm):
    row = regression(1).assign(x2=np.nan).iloc[0]
    assert rbm.conditional("g", row).equals(rbm.conditional("g", {"x1": row.x1, "y": row.y}))
    with pytest.warns(UserWarning, match="given sets 'y' to 1000, far outside"):
        rbm.conditional("g", {"y": 1000})
