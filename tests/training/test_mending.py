"""A default fit mends a false mode."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbm import RBM
from skbm._training.run import Run


@pytest.mark.slow
def test_training_on_fills_in_a_mode_far_from_every_row():
    """Tight Gaussian clusters dig such a mode, which then holds all of the weight."""
    rng = np.random.default_rng(14)
    centres, noise = rng.normal(size=(14, 53)), 0.24
    X = centres[rng.integers(14, size=2500)] + noise * rng.normal(size=(2500, 53))
    truth = -np.log(14) - 53 * np.log(2 * np.pi * np.e * noise**2) / 2
    assert RBM(visible="gaussian", random_state=0).fit(X[:2000]).score(X[2000:]) > truth - 1


def test_chains_that_are_sent_to_the_samples_fill_in_a_false_mode(monkeypatch):
    """The first attempt is given a deep mode at all on, and only a little more training."""
    X = (np.random.default_rng(0).random((2000, 30)) < 0.05).astype(int)
    X[:, 1] = X[:, 0]
    outcome, lengths = Run.result, []

    def with_false_mode(run):
        model, memory = outcome(run)
        lengths.append(run.plan.n_iter)
        if len(lengths) == 1:
            model.weights[:, 0], model.hidden_bias[0] = 6, -85
        return model, memory

    monkeypatch.setattr(Run, "result", with_false_mode)
    drawn = RBM(4, random_state=0).fit(X).sample(500)
    assert_allclose(drawn.mean(), 0.05, atol=0.01)
    assert len(lengths) == 2
    assert lengths[1] < lengths[0] / 3
