"""``RBMClassifier`` against enumeration, and the contract that both classifiers share."""

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import log_softmax, logsumexp, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.svm import SVC

from skbm import RBM, BoltzmannClassifier, RBMClassifier

WEIGHTS = ["components_", "label_components_", "intercept_hidden_", "intercept_label_"]


@pytest.fixture(
    params=[RBMClassifier(32, n_iter=20), BoltzmannClassifier(RBM(4, n_iter=50))], ids=repr
)
def model(request):
    return clone(request.param).set_params(random_state=0)


@pytest.fixture(scope="module")
def three(digits):
    X, y = digits
    return X[y < 3], y[y < 3]


@pytest.fixture(scope="module", params=["hybrid", "generative"])
def tiny(request, digits, bits):
    keep = digits[1] < 3
    model = RBMClassifier(4, objective=request.param, n_iter=30, random_state=0)
    model.fit(bits[keep, 26:31], digits[1][keep])
    assert min(abs(model.coef_).max(), abs(model.label_components_).max()) > 0.3
    return model


def minus_energies(model, X):
    """Indexed by row, class and hidden state."""
    hidden = oracle.every_state(model.n_components)
    inputs = (
        X @ model.intercept_visible_[:, None]
        + (X @ model.components_.T + model.intercept_hidden_) @ hidden.T
    )
    labels = model.intercept_label_ + X @ model.coef_.T
    return inputs[:, None] + labels[:, :, None] + (hidden @ model.label_components_).T


def test_predictions_features_and_scores_equal_enumeration(instruction_set, tiny):
    rows = oracle.every_state(5)
    joint = softmax(minus_energies(tiny, rows))
    inputs = joint.sum(axis=(1, 2))[:, None]
    assert_allclose(tiny.predict_proba(rows), joint.sum(axis=2) / inputs)
    assert_allclose(tiny.transform(rows), joint.sum(axis=1) @ oracle.every_state(4) / inputs)
    assert_allclose(tiny.score_samples(rows), np.log(inputs[:, 0]))


def test_predictions_sum_over_missing_values(tiny):
    rows = oracle.every_state(5)
    joint = softmax(minus_energies(tiny, rows))[(rows[:, 1] == 1) & (rows[:, 4] == 0)]
    row = [[np.nan, 1, np.nan, np.nan, 0]]
    assert_allclose(tiny.predict_proba(row)[0], joint.sum(axis=(0, 2)) / joint.sum())
    assert_allclose(tiny.score_samples(row), np.log(joint.sum()))
    assert_allclose(
        tiny.transform(row)[0], joint.sum(axis=(0, 1)) @ oracle.every_state(4) / joint.sum()
    )


def test_samples_follow_the_joint_distribution(instruction_set, tiny):
    rows = oracle.every_state(5)
    joint = softmax(minus_energies(tiny, rows)).sum(axis=2)
    states = np.c_[rows.repeat(3, axis=0), np.tile([0, 1, 2], 32)]
    samples = np.c_[tiny.sample(5000, random_state=0)]
    assert oracle.fit_p_value(samples, states, joint.ravel()) > oracle.SIGNIFICANCE
    X, y = tiny.sample(5000, y=2, random_state=0)
    assert (y == 2).all()
    assert oracle.fit_p_value(X, rows, joint[:, 2] / joint[:, 2].sum()) > oracle.SIGNIFICANCE


def test_discriminative_gradient_matches_finite_differences(instruction_set):
    rng = np.random.default_rng(0)
    X, y, rate = rng.random((40, 5)), rng.integers(3, size=40), 1e-3
    model = RBMClassifier(4, objective="discriminative", binarize=(0, 1), optimizer="sgd", alpha=0)
    model.set_params(n_iter=1, batch_size=40, learning_rate=1e-9, warm_start=True).fit(X, y)
    for name in WEIGHTS:
        setattr(model, name, rng.normal(size=getattr(model, name).shape))

    def slopes(values):
        found = np.zeros(values.shape)
        for cell in np.ndindex(values.shape):
            for nudge in 1e-5, -1e-5:
                values[cell] += nudge
                log_chances = log_softmax(logsumexp(minus_energies(model, X), axis=2), axis=1)
                found[cell] += log_chances[np.arange(40), y].mean() / (2 * nudge)
                values[cell] -= nudge
        return found

    before = [getattr(model, name) for name in WEIGHTS]
    inputs, labels, hidden, biases = map(slopes, before)
    means = np.split(model._base, [5, 8])
    input_means, label_means, hidden_means = (
        oracle.expit(means[0]),
        softmax(means[1]),
        oracle.expit(means[2]),
    )
    model.set_params(learning_rate=rate).fit(X, y)
    steps = [(getattr(model, name) - old) / rate for name, old in zip(WEIGHTS, before, strict=True)]
    # The step is the centred gradient.
    assert_allclose(steps[0], inputs - np.outer(hidden, input_means), atol=5e-4)
    assert_allclose(
        steps[1], labels - np.outer(hidden, label_means) - np.outer(hidden_means, biases), atol=5e-4
    )
    assert_allclose(steps[2] + steps[0] @ input_means + steps[1] @ label_means, hidden, atol=1e-3)
    assert abs(inputs).max() > 0.02


@pytest.mark.parametrize(
    ("model", "least"), [(RBMClassifier(), 0.975), (BoltzmannClassifier(), 0.94)], ids=repr
)
@pytest.mark.slow
def test_default_accuracy_on_digits(model, least, digits):
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    assert (
        cross_val_score(model.set_params(random_state=0), *digits, cv=folds, n_jobs=2).mean()
        >= least
    )


def test_unlabelled_rows_raise_accuracy(digits):
    order = np.random.default_rng(0).permutation(1797)
    X, y = (part[order] for part in digits)
    partly = np.where(np.arange(1200) < 100, y[:1200], -1)
    model = RBMClassifier(unlabeled=-1, random_state=0)
    alone = model.fit(X[:100], y[:100]).score(X[1200:], y[1200:])
    assert model.fit(X[:1200], partly).score(X[1200:], y[1200:]) > alone + 0.01
    assert_array_equal(model.classes_, range(10))


@pytest.mark.parametrize("marker", [-1, "?", np.nan])
def test_unlabelled_markers_among_strings(three, marker):
    y = np.array(["a", "b", "c"], object)[three[1]]
    y[::3] = marker
    assert RBMClassifier(4, n_iter=1, unlabeled=marker).fit(three[0], y).classes_.tolist() == [
        "a",
        "b",
        "c",
    ]


@pytest.mark.slow
def test_generated_digits_are_recognised(digits, bits):
    judge = SVC().fit(bits, digits[1])
    model = RBMClassifier(objective="generative", random_state=0).fit(bits, digits[1])
    assert judge.score(*model.sample(y=np.arange(500) % 10)) >= 0.85
    assert np.bincount(judge.predict(model.sample(500)[0]), minlength=10).min() > 20


def test_string_labels_sparse_rows_and_a_class_of_one(model, three):
    X, y = three[0], pd.Series(np.array(["nil", "one", "two"])[three[1]], dtype="category")
    dense = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(model.fit(sparse.csr_array(X), y).predict_proba(sparse.csr_array(X)), dense)
    assert model.score(X, y) > 0.95
    model.fit(X, ["lone", *y[1:]])
    assert model.predict_proba(X).shape == (len(X), 4)


def test_class_weights_shift_the_odds(model):
    X, y = np.tile([[0, 1], [1, 0]], (300, 1)), np.repeat([0, 0, 0, 1], 150)
    for class_weight, expected in (None, 0.25), ("balanced", 0.5), ({1: 9}, 0.75):
        model.set_params(class_weight=class_weight).fit(X, y)
        assert_allclose(model.predict_proba(X[:2])[:, 1].mean(), expected, atol=0.05)
    model.set_params(class_weight=None).fit(X, y, sample_weight=1 + 8 * y)
    assert_allclose(model.predict_proba(X[:2])[:, 1].mean(), 0.75, atol=0.05)


def test_threads_never_change_a_result(model, digits):
    X, y = (
        np.where(np.random.default_rng(0).random((200, 64)) < 0.02, np.nan, digits[0][:200]),
        digits[1][:200] % 3,
    )
    if isinstance(model, RBMClassifier):
        model.set_params(n_components=600, n_iter=2)
    one, three = (clone(model).set_params(n_jobs=n).fit(X, y).predict_proba(X) for n in (1, 3))
    assert_array_equal(one, three)


@pytest.mark.parametrize("objective", ["hybrid", "discriminative", "generative"])
def test_training_on_rows_with_missing_values(objective, three):
    X = np.where(np.random.default_rng(0).random(three[0].shape) < 0.4, np.nan, three[0])
    model = RBMClassifier(32, objective=objective, n_iter=40, random_state=0).fit(
        X[::2], three[1][::2]
    )
    assert model.score(X[1::2], three[1][1::2]) > 0.92


def test_meta_estimators(model, three):
    search = GridSearchCV(model, {"class_weight": [None, "balanced"]}, cv=2)
    vote = VotingClassifier(
        [("ours", model), ("other", RBMClassifier(8, n_iter=20))], voting="soft"
    )
    for meta in search, CalibratedClassifierCV(model, cv=2), vote:
        assert meta.fit(*three).score(*three) > 0.95


def test_partial_fit(three):
    X, y = three
    model = RBMClassifier(32, binarize=(0, 16), random_state=0)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    for rows in np.array_split(np.tile(np.arange(len(X)), 10), 100):
        model.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert model.score(X, y) > 0.95
    with pytest.raises(ValueError, match="not in classes: 7"):
        model.partial_fit(X[:1], [7])


def test_early_stopping_watches_the_labels(three):
    model = RBMClassifier(16, early_stopping=True, n_iter=30, random_state=0).fit(*three)
    assert model.n_iter_ <= 30
    assert -0.3 < max(model.history_["validation_score"]) < 0
    model.set_params(warm_start=True).fit(*three)
    assert -0.3 < model.history_["validation_score"][-1] < 0


def test_bad_targets_are_refused(model, three):
    with pytest.raises(ValueError, match="Unknown label type"):
        model.fit(three[0], three[1] + 0.5)
    with pytest.raises(ValueError, match="not in classes: 5"):
        model.fit(*three).sample(y=5)


def test_a_discriminative_model_has_no_model_of_its_inputs():
    model = RBMClassifier(objective="discriminative")
    assert not hasattr(model, "sample")
    assert not hasattr(model, "score_samples")
