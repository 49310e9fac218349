"""The contract that RBM and BoltzmannMachine share."""

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, BoltzmannMachine

SMALL = [RBM(3), BoltzmannMachine(3), BoltzmannMachine(3, connectivity="lateral", solver="pcd")]


@pytest.fixture(
    params=[RBM(12), BoltzmannMachine(6), BoltzmannMachine(6, connectivity="full")], ids=repr
)
def model(request):
    return clone(request.param).set_params(n_iter=5, random_state=0)


@pytest.fixture(params=SMALL, ids=repr, scope="module")
def small(request, bits):
    return clone(request.param).set_params(n_iter=10, random_state=0).fit(bits[:, 26:31])


def test_scores_and_features_equal_enumeration(small):
    rows, net = oracle.every_state(5), small.network_
    means = oracle.posterior_means(net.weights, net.biases, rows)
    assert_allclose(
        small.score_samples(rows), oracle.log_likelihoods(net.weights, net.biases, rows)
    )
    assert_allclose(small.transform(rows), means[:, 5:])
    assert_allclose(small.components_, net.weights[5:, :5])


def test_inverse_transform_equals_enumeration(small):
    net, hidden = small.network_, oracle.every_state(3)
    found = [oracle.distribution(net.weights, net.biases, [np.nan] * 5 + list(h)) for h in hidden]
    assert_allclose(small.inverse_transform(hidden), [(p @ states)[:5] for states, p in found])


def test_samples_follow_the_scores(small):
    rows = oracle.every_state(5)
    chances = np.exp(small.score_samples(rows))
    samples = small.sample(20_000, random_state=0)
    assert oracle.fit_p_value(samples, rows, chances) > oracle.SIGNIFICANCE


def test_unseeded_samples_advance_a_stream_that_fit_resets(model, bits):
    first, second = model.fit(bits).sample(5), model.sample(5)
    assert (first != second).any()
    assert_array_equal(model.fit(bits).sample(5), first)


@pytest.mark.parametrize(
    "model",
    [
        RBM(300),
        RBM(300, solver="cd"),
        BoltzmannMachine(20),
        BoltzmannMachine(20, connectivity="full"),
    ],
    ids=repr,
)
def test_threads_never_change_a_result(model, bits):
    one, three = (
        clone(model).set_params(n_iter=2, n_jobs=n, random_state=0).fit(bits) for n in (1, 3)
    )
    assert_array_equal(one.network_.weights, three.network_.weights)
    assert_array_equal(one.transform(bits), three.transform(bits))
    assert_array_equal(one.sample(70), three.sample(70))


def test_a_row_gets_the_same_answer_in_any_company(bits):
    for model in RBM(20), BoltzmannMachine(20):
        model.set_params(n_iter=3, random_state=0).fit(bits)
        for method in model.transform, model.score_samples:
            assert_allclose(method(bits[7:8])[0], method(bits[:100])[7], atol=1e-7)


def test_weights_count_as_repeats_for_the_exact_solver(bits):
    X, repeats = bits[:40, 26:31], np.arange(40) % 4
    model = BoltzmannMachine(2, n_iter=100, random_state=0)
    weighted = clone(model).fit(X, sample_weight=repeats)
    assert_allclose(weighted.transform(X), model.fit(X.repeat(repeats, 0)).transform(X), atol=1e-3)


@pytest.mark.slow
def test_weights_count_as_repeats_on_average(model, digits, bits):
    zeros = digits[1] == 0
    repeats = np.where(zeros, 9, 1)
    model.set_params(n_iter=40)
    weighted = clone(model).fit(bits, sample_weight=repeats).score(bits[zeros])
    plain = clone(model).fit(bits).score(bits[zeros])
    repeated = model.set_params(n_iter=22).fit(bits.repeat(repeats, 0)).score(bits[zeros])
    assert abs(weighted - repeated) < 0.3 < 1 < weighted - plain


def test_rows_of_zero_weight_change_nothing(model, bits):
    padded, weights = np.vstack([bits, 99 * bits[:9]]), np.r_[np.ones(len(bits)), np.zeros(9)]
    weighted = clone(model).fit(padded, sample_weight=weights)
    assert_array_equal(weighted.components_, model.fit(bits).components_)


def test_feature_names_and_pandas_output(model, bits):
    frame = pd.DataFrame(bits, index=np.arange(len(bits)) + 5).add_prefix("pixel")
    features = model.set_output(transform="pandas").fit_transform(frame)
    assert features.columns[1] == type(model).__name__.lower() + "1"
    assert_array_equal(features.index, frame.index)
    assert_array_equal(model.feature_names_in_, frame.columns)


def test_changing_the_weights_drops_log_z(bits):
    rbm = RBM(4, n_iter=2, random_state=0).fit(bits[:, 26:31])
    before = rbm.log_partition().value
    rbm.components_[0] += 1
    assert rbm.log_partition().value != before
    assert_allclose(np.exp(rbm.score_samples(oracle.every_state(5))).sum(), 1)


def test_divergence_is_reported(model, bits):
    with pytest.warns(ConvergenceWarning, match="diverged.*learning_rate"):
        model.set_params(learning_rate=20.0, optimizer="adam", alpha=0).fit(bits)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        model.set_params(learning_rate=1e25).fit(bits)


def test_collapse_is_reported(model, bits):
    with pytest.warns(ConvergenceWarning, match="collapsed.*alpha"):
        model.set_params(alpha=10.0, l1_ratio=1.0).fit(bits)


@pytest.mark.parametrize(
    "params",
    [
        {"n_components": -1},
        {"learning_rate": 0},
        {"batch_size": 0},
        {"solver": "newton"},
        {"optimizer": "lbfgs"},
        {"alpha": np.nan},
        {"l1_ratio": 2},
        {"binarize": (1, 0)},
        {"random_state": "seed"},
    ],
    ids=str,
)
def test_bad_parameters_are_named(model, bits, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        model.set_params(**params).fit(bits)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"solver": "exact"}, "limit of 20 units"),
        ({"schedule": [(2, 5)]}, "schedule must end"),
        ({"connectivity": np.ones((3, 3))}, r"connectivity must have shape \(72, 72\)"),
        ({"connectivity": np.tri(72)}, "connectivity must be symmetric"),
    ],
)
def test_bad_machines_are_named(bits, params, message):
    with pytest.raises(ValueError, match=message):
        BoltzmannMachine(**params).fit(bits)
