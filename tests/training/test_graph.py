"""What training climbs is the likelihood's gradient."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

from skbm import RBM, BoltzmannMachine, Network

PARITY = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
ROWS = np.array([[0, 0, 1, 1], [1, 0, 1, 0], [1, 1, 1, 0], [0, 0, 1, 1], [0, 1, 0, 0]])
RATE = 1e-3
pytestmark = pytest.mark.filterwarnings(
    "ignore:Training diverged|Samples lie"
)  # random weights fit badly
ONE_STEP = {"optimizer": "sgd", "learning_rate_schedule": "constant", "alpha": 0, "n_iter": 1}


def measured_gradient(model, rows, weights, biases):
    """Takes one small SGD step from given weights, and undoes its centring."""
    n_visible = rows.shape[1]
    model.set_params(**ONE_STEP, batch_size=len(rows), random_state=0)
    model.set_params(learning_rate=1e-9).partial_fit(rows)
    if isinstance(model, RBM):
        model.components_ = weights[n_visible:, :n_visible]
        model.intercept_visible_, model.intercept_hidden_ = np.split(biases, [n_visible])
    else:
        model.network_ = Network(weights, biases)
    means = oracle.expit(model._base)
    after = model.set_params(learning_rate=RATE).partial_fit(rows).network_
    means[:n_visible] = oracle.expit(model._base[:n_visible])  # of all the rows so far
    step = (after.weights - weights) / RATE
    # An RBM centres its signal on the old running means, and its biases' step on the new.
    shift = oracle.expit(model._base) if isinstance(model, RBM) else means
    bias_gradient = (after.biases - biases) / RATE + step @ shift
    gradient = step + np.outer(means, bias_gradient) + np.outer(bias_gradient, means)
    np.fill_diagonal(gradient, bias_gradient)
    return gradient


def test_exact_gradient_matches_finite_differences():
    weights, biases = oracle.random_weights(7, seed=0)

    def slope(i, j, h=1e-5):
        nudge = np.zeros((7, 7))
        nudge[i, j] = nudge[j, i] = h
        along_biases = nudge.diagonal().copy()
        np.fill_diagonal(nudge, 0)
        up, down = (
            oracle.log_likelihoods(weights + s * nudge, biases + s * along_biases, ROWS).mean()
            for s in (1, -1)
        )
        return (up - down) / (2 * h)

    slopes = np.array([[slope(i, j) for j in range(7)] for i in range(7)])
    assert_allclose(oracle.likelihood_gradient(weights, biases, ROWS), slopes, atol=1e-7)
    found = measured_gradient(BoltzmannMachine(3, solver="exact"), ROWS, weights, biases)
    assert_allclose(found, slopes, atol=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        BoltzmannMachine(3, solver="pcd"),
        BoltzmannMachine(3, solver="anneal"),
        BoltzmannMachine(3, solver="pcd", connectivity="lateral"),
        RBM(3, solver="pcd"),
        RBM(3, solver="cd"),
        RBM(3, solver="tempering"),
        BoltzmannMachine(3, solver="tempering"),
    ],
    ids=repr,
)
def test_sampled_gradient_matches_the_exact_one(instruction_set, model):
    weights, biases = oracle.random_weights(7, seed=0)
    present = np.ones((7, 7), bool)
    if getattr(model, "connectivity", None) != "full":
        present[4:, 4:] = False
    if isinstance(model, RBM):
        present[:4, :4] = False
    weights *= present
    n_chains = 6000 if model.solver == "tempering" else 20_000
    chains = {
        "n_sweeps": "auto" if model.solver == "anneal" else 15,
        "n_chains": "auto" if model.solver == "cd" else n_chains,
    }
    model = type(model)(**model.get_params() | chains)
    found = measured_gradient(model, np.tile(ROWS, (4000, 1)), weights, biases)
    present |= np.eye(7, dtype=bool)
    exact = oracle.likelihood_gradient(weights, biases, ROWS)
    assert abs(exact[present]).max() > 0.25
    assert_allclose(found[present], exact[present], atol=0.02)


@pytest.mark.parametrize("solver", ["exact", "anneal", "pcd"])
@pytest.mark.slow
def test_parity_needs_hidden_units(solver):
    visible, hidden = (BoltzmannMachine(n, solver=solver, random_state=0) for n in (0, 4))
    assert_allclose(visible.fit(PARITY).score(PARITY), -np.log(8), atol=0.01)
    assert hidden.fit(PARITY).score(PARITY) > -1.6  # the best is -1.39, and pairs give -2.08


def test_absent_edges_stay_at_zero(bits):
    mask = oracle.random_weights(69, seed=0, density=0.2)[0] != 0
    weights = BoltzmannMachine(5, connectivity=mask, n_iter=3).fit(bits).network_.weights
    assert not weights[~mask].any()
    assert (weights[mask] != 0).mean() > 0.9
