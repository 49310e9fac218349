"""What "auto" chooses follows the work."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris

import skbm
from skbm import RBM, BoltzmannMachine, DeepBoltzmannMachine, PottsMachine, RBMClassifier

SETTINGS = "learning_rate batch_size n_sweeps n_chains alpha".split()  # noqa: SIM905
CHOICES = "objective", "solver", "optimizer"


def test_the_objective_follows_the_target_and_the_rows_but_not_their_container(digits):
    X, y = digits[0][digits[1] == 0][:150], digits[1][:150]  # one cluster, which one epoch can fit
    cases = [(X, "features"), (X > 8, "likelihood"), (load_iris().data, "likelihood")]
    for rows, alone in cases:
        for container in np.asarray, pd.DataFrame, sparse.csr_array:
            assert RBM(2, n_iter=1).fit(container(rows)).objective_ == alone
            assert RBM(2, n_iter=1).fit(container(rows), y).objective_ == "features"
    assert RBM(2, n_iter=1, binarize=8).fit(X).objective_ == "likelihood"
    assert RBM(2).partial_fit(X > 8, y).partial_fit(X > 8).objective_ == "features"


@pytest.mark.parametrize("grey", [False, True])
def test_a_small_change_gives_nearly_the_same_plan(digits, bits, grey):
    X = (digits[0] if grey else bits)[:600]
    odd = X.copy()
    odd[0, 10] = 40 if grey else 1 - odd[0, 10]
    first, *others = (
        RBM(64, n_iter=1, random_state=0).fit(X),
        RBM(63, n_iter=1, random_state=0).fit(X),
        RBM(64, n_iter=1, random_state=0).fit(odd),
        RBM(64, random_state=0).partial_fit(X),
    )
    for other in others:
        for name in SETTINGS:
            assert_allclose(getattr(other, name + "_"), getattr(first, name + "_"), rtol=0.03)
        assert all(getattr(other, name + "_") == getattr(first, name + "_") for name in CHOICES)


@pytest.mark.parametrize(
    "model", [RBM(8), BoltzmannMachine(4), DeepBoltzmannMachine((4, 2)), RBMClassifier(4)], ids=repr
)
@pytest.mark.parametrize("data", ["bits", "grey", "table"])
def test_giving_a_parameter_its_automatic_value_changes_nothing(model, data, digits):
    X, y = load_iris(return_X_y=True) if data == "table" else (each[:150] for each in digits)
    X = X > 8 if data == "bits" else X
    auto = clone(model).set_params(n_iter=3, random_state=0).fit(X, y)
    values = {name: getattr(auto, name + "_") for name in (*SETTINGS, *CHOICES)}
    for name, value in (values | {"visible": auto.column_kinds_}).items():
        # The penalty that a classifier chooses is that of its direct edges alone.
        if name in auto.get_params() and not (name == "alpha" and hasattr(auto, "predict")):
            given = clone(auto).set_params(**{name: value}).fit(X, y)
            assert_array_equal(given.transform(X), auto.transform(X), name)


@pytest.mark.parametrize("cls", [getattr(skbm, name) for name in skbm.__all__ if name != "Network"])
def test_every_parameter_is_checked(cls, bits):
    X, y = bits[:30, 18:34], np.arange(30) % 2
    anything = {"unlabeled", "missing_values"}  # these mark a value of any type
    for name in set(cls().get_params()) - anything:
        with pytest.raises((ValueError, TypeError), match=name):
            cls(**{name: {"no": ["such", None]}}).fit(X, y)


def test_potts_settings_are_recorded_and_can_be_given():
    rows = ["GAAAC", "CAUAG", "AACAU", "UAGAA"]
    auto = PottsMachine(n_iter=5, random_state=0).fit(rows)
    given = {
        name: getattr(auto, name + "_")
        for name in ("solver", "alpha", "learning_rate", "n_chains", "n_sweeps")
    }
    assert_array_equal(clone(auto).set_params(**given).fit(rows).couplings_, auto.couplings_)


def test_budgets_follow_the_work(bits):
    def n_updates(X):
        model = RBM(8, random_state=0).fit(X)
        return model.n_iter_ * -(-len(X) // model.batch_size_)

    assert n_updates(np.ones((50, 4))) == 1
    assert n_updates(bits[:20]) < n_updates(bits) / 10


@pytest.mark.slow
def test_a_long_default_fit_warns_at_the_start():
    X = sparse.random_array((50_000, 20_000), density=1e-4, random_state=0, format="csr") > 0
    with pytest.raises(UserWarning, match="minutes on one thread"), warnings.catch_warnings():
        warnings.filterwarnings("error", "This fit")
        RBM().fit(X)
