"""``DeepBoltzmannMachine`` against enumeration."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.utils.estimator_checks import parametrize_with_checks

from skbm import DeepBoltzmannMachine

ROWS = oracle.every_state(4)


@parametrize_with_checks(
    [DeepBoltzmannMachine((4, 3), n_iter=3)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "training is stochastic"
        for kind in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("ignore:Cutting X")
def test_estimator_checks(estimator, check):
    check(estimator)


def machine(sizes, scale, **params):
    rng = np.random.default_rng(0)
    model = DeepBoltzmannMachine(sizes, n_iter=1, random_state=0, **params).fit(ROWS)
    model.coefs_ = [rng.normal(0, scale if k else 1, c.shape) for k, c in enumerate(model.coefs_)]
    model.intercepts_ = [rng.normal(0, 0.5, b.shape) for b in model.intercepts_]
    return model, (model.network_.weights, model.network_.biases)


SIZES = [(3,), (3, 2), (2, 3, 2), (2, 1, 2, 2)]


@pytest.mark.parametrize("sizes", SIZES)
def test_the_bound_never_passes_the_likelihood(instruction_set, sizes):
    model, network = machine(sizes, 1.0)
    slack = oracle.log_likelihoods(*network, ROWS) - model.score_samples(ROWS)
    assert -1e-6 < slack.min() <= slack.max() < 0.3
    means = np.hstack([ROWS, model.transform(ROWS)])
    assert_allclose(means[:, 4:], expit(means @ network[0] + network[1])[:, 4:], atol=1e-3)
    assert_allclose(
        model.inverse_transform(means[:, 4:]), expit(means @ network[0] + network[1])[:, :4]
    )


@pytest.mark.parametrize("sizes", SIZES[1:3])
def test_samples(instruction_set, sizes):
    model, network = machine(sizes, 1.0)
    chances = np.exp(oracle.log_likelihoods(*network, ROWS))
    assert oracle.fit_p_value(model.sample(4000), ROWS, chances) > oracle.SIGNIFICANCE


@pytest.mark.parametrize("sizes", SIZES[1:])
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.filterwarnings("ignore:Training diverged|Samples lie")  # random weights fit badly
def test_the_gradient(sizes, missing):
    """Many tiny steps average the chains out. Whole rows are held to mean field's own gradient,
    and incomplete rows to the exact one, under upper weights so weak that the two agree."""
    model, network = machine(sizes, 0.04 if missing else 1.0)
    rows, rate, n_steps = (
        np.where(missing & (np.eye(3, 4) > 0), np.nan, ROWS[[0, 15, 14]]),
        2e-5,
        300,
    )
    model.set_params(
        warm_start=True, optimizer="sgd", alpha=0, n_chains=200, n_sweeps=3, batch_size=60
    )
    model.set_params(learning_rate_schedule="constant", learning_rate=1e-12, n_iter=200)
    model.fit(rows.repeat(20, axis=0))
    means = expit(model._base)
    means = np.concatenate(model._fitted().model.layers.split(means))
    model.set_params(learning_rate=rate, n_iter=n_steps).fit(rows.repeat(20, axis=0))
    plain = oracle.likelihood_gradient(*network, rows)
    if not missing:
        states, chances = oracle.distribution(*network)
        clamped = np.hstack([rows, model.transform(rows)])
        plain = clamped.T @ clamped / 3 - states.T * chances @ states
        np.fill_diagonal(plain, clamped.mean(axis=0) - chances @ states)
    centred = plain - np.outer(means, plain.diagonal()) - np.outer(plain.diagonal(), means)
    found = (model.network_.weights - network[0]) / (rate * n_steps)
    assert_allclose(found, centred * (network[0] != 0), atol=0.012)
    assert abs(found).max() > 0.03


def test_threads_pickles_and_warm_starts_change_nothing(bits):
    def fit(*lengths, **params):
        model = DeepBoltzmannMachine(
            (120, 90),
            pretrain=False,
            warm_start=True,
            random_state=0,
            learning_rate_schedule="constant",
            **params,
        )
        for n_iter in lengths:
            model = pickle.loads(pickle.dumps(model.set_params(n_iter=n_iter).fit(bits[:500])))
        return model.coefs_[1]

    assert_array_equal(fit(4, n_jobs=2), fit(4))
    assert_allclose(fit(1, 3), fit(4), atol=1e-5)


def test_it_learns_and_pretraining_helps_a_short_fit(bits):
    scores = [
        DeepBoltzmannMachine((16, 4), pretrain=each, n_iter=10, random_state=0)
        .fit(bits)
        .score(bits)
        for each in (False, True)
    ]
    assert -23 < scores[0] < scores[1]


def test_any_kind_of_column():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=300)
    X = pd.DataFrame(
        {
            "a": np.array(list("xyz"))[kind],
            "b": rng.normal(50 * kind, 5),
            "c": rng.poisson(1 + 9 * kind),
        }
    )
    model = DeepBoltzmannMachine(
        (16, 3), visible={"b": "gaussian"}, alpha=1e-4, n_iter=600, random_state=0
    ).fit(X)
    assert (model.complete(X.assign(a=None)).a == X.a).mean() > 0.95
    assert_allclose(model.sample(1000).b.mean(), X.b.mean(), atol=5)
    assert_allclose(model.variances_, 25, rtol=0.15)
