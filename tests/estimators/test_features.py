"""Rectified features, the classifier's class weights, and both inside pipelines."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine, make_circles, make_classification
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer

from skbm import RBM, PatchRBM, RBMClassifier, plot


def test_rectified_features_are_the_excess_of_standardised_inputs(digits):
    X = digits[0][:500]
    rbm = RBM(32, n_iter=5, random_state=0).fit(X)
    levels, usual = X / 16, (X > 8).sum(axis=1).mean()
    fields = levels * np.sqrt((1 + usual) / (1 + levels.sum(axis=1)))[:, None] @ rbm.components_.T
    excess, found = ((fields - fields.mean(0)) / fields.std(0) - 0.5).clip(0), rbm.transform(X)
    assert_allclose(found, excess * found.max() / excess.max(), atol=1e-2)
    assert_allclose(found.var(axis=0).sum(), 16, rtol=0.2)


def test_the_activation_changes_only_the_features(digits):
    X = digits[0][:300]
    one, other = (
        RBM(8, activation=each, n_iter=5, random_state=0).fit(X) for each in ("auto", "logistic")
    )
    assert_array_equal(one.components_, other.components_)
    assert_allclose(
        other.transform(X),
        1 / (1 + np.exp(-X / 16 @ other.components_.T - other.intercept_hidden_)),
    )


def test_inverse_transform_undoes_rectified_features(digits):
    X = digits[0]
    rbm = RBM(64, random_state=0).fit(X)
    assert ((rbm.inverse_transform(rbm.transform(X)) - X) ** 2).mean() < 0.6 * X.var(axis=0).mean()


def test_stacked_machines_keep_names_apart_and_the_information():
    X, y = load_wine(return_X_y=True, as_frame=True)
    steps = (RBM(32, objective="features", random_state=seed) for seed in (0, 1))
    model = make_pipeline(*steps, LogisticRegression()).set_output(transform="pandas")
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.93
    assert model[:-1].transform(X).columns.is_unique


@pytest.mark.parametrize(
    "steps",
    [[RBM(random_state=0), LogisticRegression()], [RBMClassifier(random_state=0)]],
    ids=["features", "classifier"],
)
def test_a_curved_border_is_learnt_with_cells_missing(steps):
    X, y = make_circles(800, noise=0.1, factor=0.5, random_state=0)
    X = np.c_[X * [1, 1000], np.where(np.arange(800) % 3, np.arange(800) % 7, np.nan)]
    assert make_pipeline(*steps).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.96


def test_balanced_class_weights_raise_a_rare_class_as_in_a_linear_model():
    X, y = make_classification(6000, n_informative=5, weights=[0.95], random_state=3)
    ours, plain, linear = (
        recall_score(y[2000:], model.fit(X[:2000], y[:2000]).predict(X[2000:]), average=None)
        for model in (
            RBMClassifier(class_weight="balanced", random_state=0),
            RBMClassifier(random_state=0),
            LogisticRegression(class_weight="balanced"),
        )
    )
    assert ours[1] > max(plain[1] + 0.2, linear[1] - 0.06)
    assert ours.mean() > linear.mean() - 0.02


def test_a_stream_shifts_the_odds_once(digits):
    X, y = digits[0][:200], digits[1][:200] % 2
    models = [
        RBMClassifier(4, class_weight=each, alpha=0.01, random_state=0) for each in (None, {1: 9})
    ]
    for model in 3 * models:
        model.partial_fit(X, y, classes=[0, 1])
    plain, weighted = (np.diff(model.predict_log_proba(X)) for model in models)
    assert_allclose(weighted - plain, np.log(9), atol=1e-3)


def test_a_pipeline_is_searched_by_pseudo_likelihood(digits):
    model = make_pipeline(Binarizer(threshold=8), RBM(n_iter=10, random_state=0))
    search = GridSearchCV(
        model, {"rbm__n_components": [1, 12]}, cv=2, scoring=RBM.pseudo_log_likelihood
    )
    assert search.fit(digits[0]).best_params_ == {"rbm__n_components": 12}


def test_displays_take_a_pipeline():
    plt.switch_backend("agg")
    texts, y = ["red apple", "green apple pie", "red wine", "white wine"] * 5, [0, 0, 1, 1] * 5
    model = make_pipeline(CountVectorizer(), RBM(3, n_iter=3), LogisticRegression()).fit(texts, y)
    labels = plot.WeightsDisplay.from_estimator(model).axes_[0].get_yticklabels()
    assert "apple" in {label.get_text() for label in labels}
    assert len(plot.HistoryDisplay.from_estimator(model).line_.get_xdata()) == 3
    assert len(plot.MarginalsDisplay.from_estimator(model, texts, 10).axes_) == 6
    signals = np.random.default_rng(0).normal(size=(20, 50)).cumsum(axis=1)
    model = make_pipeline(PatchRBM(4), LogisticRegression()).fit(signals, y)
    assert [len(line.get_ydata()) for line in plot.WeightsDisplay.from_estimator(model).lines_] == [
        9
    ] * 4
    plt.close("all")
