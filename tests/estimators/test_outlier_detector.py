"""Odd rows and cells get low scores, and missing cells hide nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbm import BoltzmannOutlierDetector


def patients(n, seed):
    rng = np.random.default_rng(seed)
    height, ward = rng.normal(170, 10, n), rng.choice(["day", "night"], n)
    return pd.DataFrame(
        {
            "height": height,
            "mass": 1e3 * (height - 100 + rng.normal(0, 3, n)),
            "pulse": rng.normal(70, 8, n).round(),
            "ward": ward,
            "lamp": np.where((ward == "night") ^ (rng.random(n) < 0.01), "on", "off"),
        }
    )


@pytest.fixture(scope="module")
def detector():
    return BoltzmannOutlierDetector(random_state=0).fit(patients(600, 0))


def test_odd_rows_and_their_cells_are_found(detector):
    usual = {"height": 170, "mass": 7e4, "pulse": 70, "ward": "day", "lamp": "off"}
    odd = [{}, {"pulse": 140}, {"height": 158, "mass": 8.3e4}, {"lamp": "on", "pulse": 82}]
    rows = pd.DataFrame([usual | change for change in odd])
    assert detector.predict(rows).tolist() == [1, -1, -1, -1]
    worst = detector.score_cells(rows).idxmin(axis=1)
    assert worst[1] == "pulse"
    assert worst[2] in ("height", "mass")
    assert worst[3] in ("lamp", "ward")
    assert 0.02 < (detector.predict(patients(1000, 1)) == -1).mean() < 0.1


def test_the_further_the_odder(detector):
    rows = patients(1, 1).loc[[0] * 4].assign(pulse=[110, 200, 1e4, 1e5])
    assert (np.diff(detector.score_samples(rows)) < 0).all()


def test_missing_cells_make_a_row_no_more_normal(detector):
    rows = patients(400, 2)
    holed = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.4)
    whole, incomplete = detector.score_samples(rows), detector.score_samples(holed)
    assert_allclose(incomplete.mean(), whole.mean(), atol=0.3)
    assert_allclose(detector.score_samples(holed[5:9]), incomplete[5:9], atol=1e-4)


def test_contamination_is_checked():
    with pytest.raises(ValueError, match="contamination"):
        BoltzmannOutlierDetector(contamination=0.7).fit(patients(20, 0))
