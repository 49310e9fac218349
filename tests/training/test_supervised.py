"""The classifier contains a logistic regression, and held-out rows say what it may add."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skbm import RBMClassifier
from skbm._training import single, supervised


def noisy_line(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 8))
    return X, X[:, 0] - X[:, 1] / 2 + rng.logistic(size=n) > 0


def topics(n):
    rng = np.random.default_rng(0)
    y, rates = rng.integers(6, size=n), rng.dirichlet(np.full(400, 0.3), 6)
    counts = sparse.csr_array([rng.multinomial(15, rates[topic]) for topic in y])
    return TfidfTransformer().fit_transform(counts), y


@pytest.mark.parametrize("n_rows", [100, 500])
def test_noisy_labels_get_a_regressions_probabilities(n_rows):
    test, losses = noisy_line(3000, 9), []
    for seed in range(3):
        models = RBMClassifier(random_state=0), LogisticRegression()
        chances = (each.fit(*noisy_line(n_rows, seed)).predict_proba(test[0]) for each in models)
        losses.append([log_loss(test[1], found) for found in chances])
    assert np.diff(losses).mean() > -0.02


def test_the_hidden_units_train_only_if_they_help():
    X, y = make_circles(600, noise=0.1, factor=0.5, random_state=0)
    crossed = RBMClassifier(random_state=0).fit(X[:400], X[:400].prod(axis=1) > 0)
    assert crossed.n_iter_ > 0
    assert crossed.score(X[400:], X[400:].prod(axis=1) > 0) > 0.9
    plain = RBMClassifier(random_state=0).fit(X, np.random.default_rng(0).permutation(y))
    assert plain.n_iter_ == 0
    assert not plain.label_components_.any()
    assert_allclose(plain.predict_proba(X), 0.5, atol=0.1)


def test_a_named_setting_is_kept():
    X, y = noisy_line(300)
    assert RBMClassifier(4, n_iter=7).fit(X, y).n_iter_ == 7
    firm = RBMClassifier(4, alpha=50.0).fit(X, y)
    assert firm.alpha_ == 50
    assert_allclose(firm.predict_proba(X)[:, 1], y.mean(), atol=0.02)


def test_given_rows_replace_the_folds():
    X, y = noisy_line(300)
    same, flipped = (RBMClassifier(4, random_state=0).fit(X, y, X_val=X, y_val=v) for v in (y, ~y))
    assert flipped.alpha_ > 100 * same.alpha_
    assert same.history_["validation_score"][-1] > -0.5 > flipped.history_["validation_score"][-1]


def test_the_final_model_has_seen_every_row():
    y = np.r_[0, np.arange(1, 20).repeat(3)]  # the first class has one row
    X = np.eye(20)[y]
    assert_array_equal(RBMClassifier(8, random_state=0).fit(X, y).predict(X), y)


@pytest.mark.parametrize("n_copies", [1, 2])
def test_a_tiny_table_is_learnt(n_copies):
    X, y = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (n_copies, 1)), [0, 1, 1, 0] * n_copies
    assert RBMClassifier(random_state=0).fit(X, y).score(X, y) == 1


def test_tallies_are_as_good_as_their_rows():
    rng = np.random.default_rng(0)
    cases = np.unpackbits(np.arange(32, dtype=np.uint8)[:, None], axis=1)[:, 3:]
    chances = 0.1 + 0.8 * (cases[:, 0] ^ cases[:, 1])
    wins = rng.binomial(100, chances)
    X, y = np.r_[cases, cases], np.repeat([1, 0], 32)
    model = RBMClassifier(16, random_state=0).fit(X, y, sample_weight=np.r_[wins, 100 - wins])
    assert_allclose(model.predict_proba(cases)[:, 1], chances, atol=0.1)


def test_rows_of_little_weight_choose_nothing():
    X, y = noisy_line(600)
    y = np.where(np.arange(600) < 300, X[:, 0] > 0, y ^ (X[:, 2] > 0))
    model = RBMClassifier(4, random_state=0).fit(X, y, np.repeat([1e3, 1e-3], 300))
    assert log_loss(y[:300], model.predict_proba(X[:300])) < 0.1


def test_unlabelled_texts_help_and_unlabelled_noise_does_no_harm():
    X, y = topics(1600)
    alone = RBMClassifier(64, random_state=0).fit(X[:36], y[:36]).score(X[1000:], y[1000:])
    partly, model = np.where(np.arange(1000) < 36, y[:1000], -1), RBMClassifier(64, unlabeled=-1)
    assert model.fit(X[:1000], partly).score(X[1000:], y[1000:]) > alone + 0.05
    noise = sparse.random_array((964, 400), density=0.03, random_state=0) / 2
    assert (
        model.fit(sparse.vstack([X[:36], noise]), partly).score(X[1000:], y[1000:]) > alone - 0.03
    )


@pytest.mark.parametrize("n_labelled", [60, 700])
def test_pretraining_sees_no_held_out_row(n_labelled, monkeypatch):
    X, y = topics(800)
    partly = np.where(np.arange(800) < n_labelled, y, -1)
    seen = []

    def train_layer(dataset, *args):
        seen.extend(dataset.rows)
        return single.train_layer(dataset, *args)

    monkeypatch.setattr(supervised, "train_layer", train_layer)
    RBMClassifier(8, unlabeled=-1, random_state=0).fit(X, partly)
    assert seen == list(range(n_labelled, 800))  # five folds hold out each labelled row in turn


@pytest.mark.parametrize("dtype", [object, "str", "category", "string"])
def test_the_mark_is_found_among_text(dtype):
    y = pd.Series(["ham", "egg", "-1"] * 20, dtype=dtype)
    model = RBMClassifier(2, n_iter=1, unlabeled=-1).fit(np.arange(60)[:, None] % 3, y)
    assert model.classes_.tolist() == ["egg", "ham"]


@pytest.mark.parametrize("telling", ["blank", "text", "hour", "trend"])
def test_what_no_unit_holds_still_reaches_the_label(telling):
    rng, n = np.random.default_rng(0), 900
    when = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(2000, size=n), "h")
    y = {"hour": when.hour < 9, "trend": when > "2024-02-10"}.get(telling, rng.random(n) < 0.5)
    jobs = np.where(y & (telling == "text"), "nurse of ward ", "driver of van ")
    X = pd.DataFrame({"when": when, "job": jobs + rng.integers(150, size=n).astype(str)})
    X["vote"] = np.where(y & (telling == "blank"), None, rng.choice(["yes", "no"], n))
    assert RBMClassifier(8, random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97
