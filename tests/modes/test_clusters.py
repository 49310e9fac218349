"""The clusters of the rows, and their strata."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from prototypes import WIDTH, X, shares_of

from skbm._modes.clusters import find_modes


@pytest.mark.parametrize("kind", [0, -1])
def test_clusters_are_found_with_missing_values_and_one_cloud_is_one_stratum(kind):
    rng, kinds = np.random.default_rng(0), np.full(WIDTH, kind)
    rows = X + (kind < 0) * rng.normal(-0.5, 0.2, X.shape)
    modes = find_modes(kinds, np.where(rng.random(X.shape) < 0.2, np.nan, rows), np.ones(800), rng)
    largest = np.sort(np.bincount(modes.strata, modes.shares))[-4:]
    assert_allclose(largest, np.sort(shares_of(X)), atol=0.01)
    cloud = rng.normal(size=X.shape) if kind else rng.integers(2, size=X.shape).astype(float)
    assert not find_modes(kinds, cloud, np.ones(800), rng).strata.any()
