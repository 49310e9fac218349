"""A fit checks its own samples, and refuses or warns of what is wrong."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM
from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._models.units.units import Units
from skbm._modes.audit import Expectations
from skbm._modes.ending import Ending
from skbm._modes.profile import Profile
from skbm._utils.threads import SERIAL


def blobs():
    rng = np.random.default_rng(0)
    return rng.normal(0, 5, (8, 6))[np.arange(800) % 8] + rng.normal(0, 0.3, (800, 6))


def test_the_audit_sees_a_mode_far_from_every_row():
    """The rows are nearly all off. All on is e^3 times as likely, and no chain could get there."""
    n, visible = 30, Units.of_bits(30)
    rows = (np.random.default_rng(0).random((500, n)) < expit(-3)).astype(np.float32)
    modes = Modes(visible, np.ones(1), np.full((1, n), expit(-3)))
    biases, base = (np.full(n, -3.0), np.array([3 - 3.0 * n])), np.full(n + 1, -3.0)
    model = LayeredModel(np.full((n, 1), 6.0), *biases, base, visible, modes)
    profile = Profile.of(rows, np.ones(500), rows.mean(axis=0), sparse.eye_array(n, format="csr"))
    expected = Expectations(is_short=False, has_room=True, if_skewed="", if_faint=None)
    ending = Ending(profile, False, 1e6, expected, 0, -np.inf)
    assert "Samples lie" in ending.run(model, SERIAL)[2].trouble.problem
    model = LayeredModel(model.weights, biases[0], biases[1] - 20, base, visible, modes)
    assert ending.run(model, SERIAL)[2].trouble is None


def test_a_fit_for_features_refuses_samples_between_its_clusters():
    X = blobs()
    model = RBM(random_state=0).fit(X, X[:, 0] > 0)
    for call in model.sample, lambda: model.score(X):
        with pytest.raises(ValueError, match=r"empty space.*objective='likelihood'"):
            call()
    assert model.fidelity_["stray_share"] > 0.25
    assert len(model.transform(X)) == len(X)


def test_a_fit_of_a_chosen_length_only_warns():
    X = blobs()
    model = RBM(n_iter=20, random_state=0).fit(X, X[:, 0] > 0)
    with pytest.warns(ConvergenceWarning, match="empty space.*objective='likelihood'"):
        assert np.isfinite(model.free_energy(X)).all()
