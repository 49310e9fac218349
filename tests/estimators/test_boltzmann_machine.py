"""The default BoltzmannMachine: which edges it chooses, and what they mend."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skbm import RBM, BoltzmannMachine, Network

RING = np.roll(np.eye(18), 1, 0) + np.roll(np.eye(18), -1, 0)


@pytest.fixture(scope="module")
def ring():
    X = Network(2 * RING, np.full(18, -2)).sample(4000, random_state=0)
    return X, BoltzmannMachine(n_iter=20, random_state=0).fit(X)


def test_only_neighbours_get_an_edge(ring):
    model = ring[1]
    assert_array_equal(model.couplings_ != 0, RING != 0)
    assert_allclose(model.interactions().weights, 2 * RING, atol=0.35)


def test_the_network_is_the_model(ring):
    X, model = ring
    network = model.network_
    assert model.log_partition().method == "exact"
    assert_allclose(network.log_partition().value, model.log_partition().value)
    fields = X[:9] @ network.weights[:18] + network.biases
    direct = -oracle.energy(network.weights[:18, :18], network.biases[:18], X[:9])
    log_weights = direct + np.logaddexp(0, fields[:, 18:]).sum(axis=1)
    assert_allclose(model.score_samples(X[:9]), log_weights - model.log_partition().value)
    with pytest.raises(AttributeError, match="read from components_"):
        model.network_ = network


def test_rare_values_that_meet_once_get_no_edge():
    X = np.random.default_rng(0).random((2000, 20)) < 0.3
    X[:, :2] = np.arange(2000)[:, None] == 0
    assert not BoltzmannMachine(n_iter=1, random_state=0).fit(X).couplings_.any()


def test_a_wide_table_keeps_sparse_edges():
    rng = np.random.default_rng(0)
    X = rng.random((300, 900)) < 0.3
    X[:, 1::100] = X[:, ::100]
    model = BoltzmannMachine(4, n_iter=1, random_state=0).fit(X)
    assert sparse.issparse(model.couplings_)
    assert (model.couplings_.diagonal(1)[::100] > 0).all()
    assert model.couplings_.nnz < 900  # under one for each column
    stored = pickle.loads(pickle.dumps(model))
    before = stored.pseudo_log_likelihood(X[:5])
    assert before == model.pseudo_log_likelihood(X[:5])
    stored.couplings_.data[:] = 0
    assert stored.pseudo_log_likelihood(X[:5]) < before


def test_a_refit_may_change_the_form_but_training_on_may_not(ring):
    X, model = ring[0][:200], BoltzmannMachine(3, n_iter=2, random_state=0)
    assert hasattr(model.fit(X), "couplings_")
    with pytest.raises(ValueError, match="connectivity differs"):
        model.set_params(connectivity="full").partial_fit(X)
    assert not hasattr(model.fit(X), "couplings_")
    assert model.network_.weights[18:, 18:].any()
    assert not model.set_params(connectivity="auto").fit(X).network_.weights[18:, 18:].any()


@pytest.mark.parametrize("form", [{"connectivity": "full"}, {"n_components": 0}], ids=str)
@pytest.mark.parametrize(
    ("name", "value"), [("objective", "features"), ("activation", "rectified")]
)
def test_what_needs_a_hidden_layer_is_refused_without_one(form, name, value):
    with pytest.raises(ValueError, match=f"Leave {name} at"):
        BoltzmannMachine(**form, **{name: value}).fit(np.eye(4))


def test_a_gaussian_column_needs_hidden_units():
    with pytest.raises(ValueError, match="Use 'ordinal' in visible"):
        BoltzmannMachine(0, visible="gaussian").fit(np.random.default_rng(0).normal(size=(30, 2)))


def test_its_features_are_those_of_an_rbm(digits):
    found = [
        cls(n_iter=2, random_state=0).fit_transform(*digits) for cls in (BoltzmannMachine, RBM)
    ]
    assert_array_equal(*found)


def shops(n_rows):
    rng = np.random.default_rng(0)
    town = rng.integers(60, size=n_rows)
    labels = {"town": [f"t{k}" for k in town], "county": [f"c{k % 12}" for k in town]}
    return pd.DataFrame(labels | {"size": rng.integers(5, size=n_rows)})


@pytest.mark.parametrize("n_hidden", [0, 5])
def test_scores_of_a_table_add_up_to_one(n_hidden):
    X = shops(300).drop(columns="town").assign(open=lambda rows: rows["size"] > 2)
    model = BoltzmannMachine(n_hidden, n_iter=30, random_state=0).fit(X)
    every = pd.MultiIndex.from_product([X[name].unique() for name in X], names=X.columns)
    assert_allclose(np.exp(model.score_samples(every.to_frame(index=False))).sum(), 1, atol=1e-3)


def test_it_shares_its_model_of_a_table_with_an_rbm():
    ours, theirs = (
        cls(8, n_iter=3, random_state=0).fit(shops(600)) for cls in (BoltzmannMachine, RBM)
    )
    assert_array_equal(ours.couplings_, theirs.couplings_)


@pytest.mark.slow
def test_a_town_keeps_its_county():
    drawn = BoltzmannMachine(random_state=0).fit(shops(2000)).sample(1000)
    assert (drawn.town.str[1:].astype(int) % 12 == drawn.county.str[1:].astype(int)).mean() > 0.97


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_code_and_its_name_keep_their_shares(seed):
    rng = np.random.default_rng(seed)
    code = rng.choice(12, 4000, p=rng.dirichlet(np.full(12, 2.0)))
    X = pd.DataFrame({"code": [f"c{k}" for k in code], "name": [f"n{k}" for k in code]})
    X = X.join(pd.DataFrame(rng.normal(size=(4000, 3))).add_prefix("x"))
    drawn = BoltzmannMachine(random_state=0).fit(X).sample(4000)
    assert (drawn.code.str[1:] == drawn.name.str[1:]).mean() > 0.95
    assert drawn.code.value_counts(True).sub(X.code.value_counts(True)).abs().sum() / 2 < 0.07


@pytest.mark.slow
def test_a_category_keeps_its_narrow_range_of_a_number():
    rng = np.random.default_rng(0)
    grade = rng.integers(8, size=1000)
    X = pd.DataFrame({"grade": [f"g{k}" for k in grade], "pay": rng.normal(grade * 5 % 8, 0.05)})
    drawn = BoltzmannMachine(random_state=0).fit(X).sample(1000)
    assert (abs(drawn.pay - drawn.grade.str[1:].astype(int) * 5 % 8) < 0.25).mean() > 0.97
