"""Every released format opens, and gives the answers that it gave."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stored import FOLDER, answers, outputs

FIRST_NAMES = ["rbm", "mixed", "machine", "joint", "per_class", "blended", "imputer", "network"]
SECOND_NAMES = [*FIRST_NAMES, "table", "deep", "patches", "plain", "potts"]
NAMES = [*SECOND_NAMES, "levels", "ordered", "blanks", "outliers", "masked"]


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_every_released_format_still_opens(number):
    cases = pickle.loads((FOLDER / f"{number}.pickle").read_bytes())
    assert set(cases) == set([FIRST_NAMES, SECOND_NAMES, NAMES, NAMES][number - 1])
    for name, (model, X, y, expected) in cases.items():
        # Chains' draws and float32 sums differ between instruction sets.
        slack = {"blended": 0.1, "deep": 1e-3, "patches": 1e-3}.get(name, 0)
        assert_allclose(answers(model, X), expected, atol=slack, rtol=1e-6)
        if hasattr(model, "partial_fit"):
            later = answers(model.partial_fit(X, y), X)
            assert np.isfinite(later).all()
            assert (later != expected).any()


@pytest.mark.filterwarnings("ignore:Column 3 holds a category that fit did not see. 'rare'")
@pytest.mark.parametrize("number", [3, 4])
def test_a_stored_model_keeps_its_features_even_as_it_trains_on(number):
    cases = pickle.loads((FOLDER / f"{number}-tables.pickle").read_bytes())
    for model, X, y, (expected, names) in cases.values():
        found, found_names = outputs(model, X)
        assert_allclose(found, expected, atol=1e-5)
        assert_array_equal(found_names, names)
        later, later_names = outputs(model.partial_fit(X, y), X)
        assert_array_equal(later_names, names)
        assert_allclose(later[:, 3:], expected[:, 3:], atol=1e-12)
