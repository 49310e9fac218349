"""The clusters of the rows, and their strata."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbm._modes.clusters import find_modes

SHARES, WIDTH, NOISE = np.array([0.55, 0.3, 0.13, 0.02]), 48, 0.03
PROTOTYPES = np.random.default_rng(7).random((len(SHARES), WIDTH)) < 0.5


def draw(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    which = rng.choice(len(SHARES), n_rows, p=SHARES)
    return (PROTOTYPES[which] ^ (rng.random((n_rows, WIDTH)) < NOISE)).astype(float)


def distances(rows):
    return np.nansum(abs(rows[:, None] - PROTOTYPES), axis=2)


def shares_of(rows):
    return np.bincount(distances(rows).argmin(axis=1), minlength=len(SHARES)) / len(rows)


X = draw(800)


@pytest.mark.parametrize("kind", [0, -1])
def test_clusters_are_found_with_missing_values_and_one_cloud_is_one_stratum(kind):
    rng, kinds = np.random.default_rng(0), np.full(WIDTH, kind)
    rows = X + (kind < 0) * rng.normal(-0.5, 0.2, X.shape)
    modes = find_modes(kinds, np.where(rng.random(X.shape) < 0.2, np.nan, rows), np.ones(800), rng)
    largest = np.sort(np.bincount(modes.strata, modes.shares))[-4:]
    assert_allclose(largest, np.sort(shares_of(X)), atol=0.01)
    cloud = rng.normal(size=X.shape) if kind else rng.integers(2, size=X.shape).astype(float)
    assert not find_modes(kinds, cloud, np.ones(800), rng).strata.any()
