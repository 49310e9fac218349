"""Imputations past the observed range, of a few values, and of a total's parts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbm import RBM, BoltzmannImputer


def trend(bend=lambda x: x):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 100, 400))
    return np.c_[x, 50 + 2 * bend(x) + rng.normal(0, 3, 400)]


@pytest.mark.parametrize("gone", [slice(300, None), slice(60)], ids=["high", "low"])
def test_the_missing_end_of_a_trend_keeps_its_slope(gone):
    whole, holed = trend(), trend()
    holed[gone, 1] = np.nan
    filled = BoltzmannImputer(random_state=0).fit_transform(holed)
    assert_allclose(filled[gone, 1], 50 + 2 * whole[gone, 0], atol=6)
    imputer = BoltzmannImputer(sample_posterior=True, n_models=1, random_state=0)
    assert_allclose(np.std((imputer.fit_transform(holed) - filled)[gone, 1]), 3, rtol=0.3)


def test_new_rows_are_followed_too_but_not_across_zero():
    imputer = BoltzmannImputer(random_state=0).fit(trend())
    high, low = imputer.transform([[140, np.nan], [-40, np.nan]])[:, 1]
    assert_allclose(high, 330, rtol=0.03)
    assert low > 0


def test_a_trend_that_levels_off_is_not_continued():
    imputer = BoltzmannImputer(random_state=0).fit(trend(lambda x: x.clip(max=70)))
    assert_allclose(imputer.transform([[140, np.nan]])[0, 1], 190, atol=8)


@pytest.mark.slow
def test_a_long_tail_that_is_mostly_missing_keeps_its_mean():
    ratios = []
    for rng in map(np.random.default_rng, range(5)):
        x = rng.lognormal(size=1000)
        y = x + rng.normal(size=1000)
        holed = np.c_[np.where(rng.logistic(size=1000) < y - 2.5, np.nan, x), y]
        ratios.append(BoltzmannImputer(random_state=0).fit_transform(holed)[:, 0].mean() / x.mean())
    assert_allclose(np.mean(ratios), 1, atol=0.05)


def test_a_number_of_few_values_gets_its_mean_and_not_its_mode():
    stars = np.random.default_rng(0).choice([1, 2, 3, 4, 5], (500, 2), p=[0.3, 0.1, 0.1, 0.1, 0.4])
    filled = BoltzmannImputer(random_state=0).fit(stars).transform([[np.nan, np.nan]])
    assert filled.tolist() == [[3, 3]]


def test_a_total_keeps_a_part_that_has_two_values():
    rng = np.random.default_rng(0)
    parts = np.c_[rng.gamma(4, 100, (500, 2)).round(), 75 * (rng.random(500) < 0.3)]
    model = RBM(16, random_state=0).fit(np.c_[parts, parts.sum(axis=1)])
    assert np.median(abs(model.sample(300) @ [1, 1, 1, -1])) <= 1
    given = model.sample(300, given={3: 900})
    assert np.median(abs(given @ [1, 1, 1, -1])) <= 1


def test_a_tail_allows_for_a_column_that_bends_its_neighbour():
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(2, 1000))
    X = np.c_[x, other, 2 * x + other**2 + rng.normal(0, 0.5, 1000)]
    filled = BoltzmannImputer(random_state=0).fit(X).transform([[np.nan, 0, 7], [np.nan, 2.5, 7]])
    assert_allclose(filled[:, 0], [3.3, 0.35], atol=0.6)
