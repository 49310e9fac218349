"""A bit for a column loses none of its values in samples, scores or outlier scores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skbm import RBM, BoltzmannOutlierDetector


def counts(n_columns=120):
    rng = np.random.default_rng(0)
    rates = np.resize([0, 1, 30], n_columns)
    return (rng.random((500, n_columns)) < 0.2) * (1 + rng.poisson(rates, (500, n_columns)))


@pytest.mark.parametrize("objective", ["features", "likelihood"])
def test_sampled_counts_keep_each_columns_sizes(objective):
    X = counts(180)
    drawn = RBM(4, objective=objective, n_iter=30, random_state=0).fit(X).sample(500)
    assert drawn.dtype == X.dtype
    for first in range(3):
        real, found = (rows[:, first::3][rows[:, first::3] > 0] for rows in (X, drawn))
        assert_allclose([found.mean(), found.std()], [real.mean(), real.std()], rtol=0.08)


def test_the_scores_of_a_count_add_up_to_that_of_a_missing_one():
    X = counts(180)
    rbm = RBM(4, n_iter=2, random_state=0).fit(sparse.csr_array(X))
    rows = np.tile(X[:1].astype(float), (4002, 1))
    rows[:, 2] = [np.nan, *range(-2000, 2001)]
    chances = np.exp(rbm.score_samples(rows) - rbm.score_samples(rows[:1]))
    assert_allclose(chances[1:].sum(), 1, atol=0.005)
    assert_allclose(rbm.score_samples(sparse.csr_array(rows)), rbm.score_samples(rows))


@pytest.mark.parametrize("n_columns", [120, 900], ids=["levels", "bits"])
def test_the_detector_sees_the_size_of_amounts(n_columns):
    rng = np.random.default_rng(0)
    X = (rng.random((300, n_columns)) < 0.1) * rng.lognormal(3, 1, (300, n_columns))
    detector = BoltzmannOutlierDetector(RBM(2, n_iter=2), random_state=0).fit(X)
    assert (detector.predict(100 * X[:40]) == -1).all()


def test_an_amount_beside_many_indicators_keeps_its_levels():
    rng = np.random.default_rng(0)
    flags = rng.random((400, 120)) < 0.1
    amount = (rng.random(400) < 0.5) * rng.lognormal(3 + 2 * flags[:, 0], 0.3)
    rbm = RBM(2, n_iter=1, random_state=0).fit(np.c_[amount, flags])
    assert rbm.column_kinds_[:2] == ["ordinal", "binary"]


@pytest.mark.parametrize("pair", [(0, 1), (36, 60), (5, 5)])
@pytest.mark.filterwarnings("ignore:X runs from")
def test_a_third_value_is_unlikely_and_cannot_be_given(pair):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300), "term": rng.choice(pair, 300)})
    rows = pd.DataFrame({"x": 0.0, "term": [*pair, -999, pair[0] + 0.4, 600]})
    detector = BoltzmannOutlierDetector(RBM(2, n_iter=5), random_state=0).fit(X)
    assert detector.predict(rows).tolist() == [1, 1, -1, -1, -1]
    assert (detector.estimator_.score_cells(rows).term[2:] <= -12).all()
    with pytest.raises(ValueError, match="a value that fit did not see, for 'term'"):
        detector.estimator_.sample(given={"term": pair[0] + 0.4})


def test_a_rare_third_value_in_training_is_kept():
    X = np.random.default_rng(0).integers(2, size=(1000, 5))
    X[:5, 0] = 9
    assert set(RBM(2, n_iter=1).fit(X).conditional(0)) == {0, 1, 9}


def test_a_given_grey_level_comes_back(digits):
    drawn = RBM(2, n_iter=1).fit(digits[0]).sample(3, given={20: 11})
    assert (drawn[:, 20] == 11).all()
