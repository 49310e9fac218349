"""What "auto" makes of numbers, and that the main job keeps their information."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler, scale

from skbm import RBM, BoltzmannClassifier, BoltzmannMachine, DeepBoltzmannMachine, RBMClassifier
from skbm._utils.matrices import as_dense

PIXELS, DIGITS = load_digits(return_X_y=True)
BITS = (PIXELS > 8) * 1.0


def documents():
    rng = np.random.default_rng(0)
    topics, y = rng.dirichlet(np.full(300, 0.5), 3), rng.integers(3, size=800)
    return sparse.csr_array([rng.multinomial(rng.integers(5, 60), topics[c]) for c in y]), y


def with_cell(X, value):
    X = X.copy()
    X[0, 10] = value
    return X


COUNTS, TOPICS = documents()
AGES = np.random.default_rng(0).integers(18, 90, (len(BITS), 1))
MOODS = np.random.default_rng(0).normal(size=(500, 25)) @ (np.eye(25) + 0.2)
ANSWERS = 1 + np.digitize(MOODS, [-0.4, 0.1, 0.5, 1.0])
SLIDERS = (40 + 70 * MOODS).clip(0, 100).round()
INPUTS = {
    "iris": (*load_iris(return_X_y=True), "table"),
    "wine": (*load_wine(return_X_y=True), "table"),
    "cancer": (*load_breast_cancer(return_X_y=True), "table"),
    "standardised": (scale(PIXELS), DIGITS, "table"),
    "grey": (PIXELS, DIGITS, "grey"),
    "inverted": (16 - PIXELS, DIGITS, "grey"),
    "hot pixel": (with_cell(PIXELS, 40), DIGITS, "grey"),
    "grey and age": (np.c_[PIXELS, AGES], DIGITS, "table"),
    "bits": (BITS, DIGITS, "bits"),
    "odd bit": (with_cell(BITS, 7), DIGITS, "table"),
    "bits and a fraction": (np.c_[BITS, AGES / 90], DIGITS, "table"),
    "answers": (ANSWERS, ANSWERS[:, 0], "table"),
    "sliders": (SLIDERS, ANSWERS[:, 0], "table"),
    "counts": (COUNTS, TOPICS, "counts"),
    "log counts": (COUNTS.log1p(), TOPICS, "counts"),
    "tf-idf": (TfidfTransformer().fit_transform(COUNTS), TOPICS, "counts"),
    "signed": (COUNTS * np.resize([1, -1], 300), TOPICS, "counts"),
    "counts and age": (sparse.hstack([COUNTS, AGES[:800]]), TOPICS, "counts"),
}


def accuracy(X, y, *steps):
    return make_pipeline(*steps).fit(X[::2], y[::2]).score(X[1::2], y[1::2])


def linear():
    return LogisticRegression(max_iter=2000)


@pytest.mark.parametrize("name", INPUTS)
def test_the_reading_is_the_same_for_dense_and_sparse_rows(name):
    X, y, reading = INPUTS[name]
    X = sparse.csr_array(X)
    one, other = (RBM(2, n_iter=2, random_state=0).fit(rows, y) for rows in (X, X.toarray()))
    assert one._coding["reading"] == reading
    features = one.transform(X)
    assert sparse.issparse(features) == (reading != "grey")
    assert_allclose(as_dense(features), other.transform(X.toarray()), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "model", "slack"),
    [
        (name, model, slack)
        for model, slack, names in [
            (RBM(), 0.03, "iris,wine,cancer,standardised,hot pixel,tf-idf,signed"),
            (RBMClassifier(), 0.03, "iris,wine,cancer,standardised,hot pixel,tf-idf,signed"),
            (BoltzmannMachine(), 0.08, "wine,hot pixel"),
            (BoltzmannMachine(16, n_iter=50), 0.08, "signed"),
            (DeepBoltzmannMachine((32, 16)), 0.08, "wine"),
            (DeepBoltzmannMachine((32, 16), n_iter=45), 0.08, "tf-idf"),
            (BoltzmannClassifier(), 0.08, "wine,hot pixel"),
        ]
        for name in names.split(",")
    ],
    ids=lambda each: str(each).partition("(")[0],
)
@pytest.mark.slow
def test_no_input_needs_a_scaler(name, model, slack):
    X, y, _ = INPUTS[name]
    X, model = X.tocsr() if sparse.issparse(X) else X, clone(model).set_params(random_state=0)
    alone = accuracy(X, y, MaxAbsScaler() if sparse.issparse(X) else StandardScaler(), linear())
    steps = [model] if hasattr(model, "predict") else [model, linear()]
    assert accuracy(X, y, *steps) >= alone - slack


@given(st.integers(0, 3), st.floats(-40, 40), st.integers(-9, 9))
def test_units_and_an_outlier_change_no_feature(column, shift, power):
    X = INPUTS["iris"][0] + np.random.default_rng(0).normal(0, 0.01, (150, 4))
    X[0, 0], other = 1e9, X.copy()
    other[0, 0] = 1e9
    other[:, column] = (other[:, column] + shift) * 10.0**power
    plain, moved = (
        RBM(2, n_iter=1, objective="features", random_state=0).fit_transform(each)[1:, 2:]
        for each in (X, other)
    )
    assert_allclose(moved, plain, atol=1e-5)
    assert plain[:, 1].std() > 0.3  # the outlier flattens the value, but not the steps


@pytest.mark.parametrize("chunk", [1, 10, 50])
@pytest.mark.parametrize("name", ["wine", "hot pixel", "tf-idf"])
@pytest.mark.slow
def test_a_stream_keeps_the_information_too(name, chunk):
    X, y, _ = INPUTS[name]
    order = np.random.default_rng(0).permutation(len(y))[:800]
    X, y, rbm = X[order], y[order], RBM(random_state=0)
    for first in range(0, len(y), chunk):
        rbm.partial_fit(X[first : first + chunk])
    assert accuracy(rbm.transform(X), y, linear()) > 0.9


def test_passed_columns_are_named_and_restored():
    frame = load_iris(as_frame=True).frame.set_axis(list("abcdy"), axis=1)
    frame["y"] = frame.y.map(dict(enumerate(["low", "mid", "top"])))
    rbm = RBM(2, n_iter=2, random_state=0).set_output(transform="pandas")
    features = rbm.fit_transform(frame)
    assert [*features][:4] + [*features][-1:] == [
        "rbm0",
        "rbm1",
        "rbm_a_value",
        "rbm_a_step1",
        "rbm_y=top",
    ]
    assert features["rbm_c_value"].corr(frame.c) > 0.999
    assert rbm.inverse_transform(features).equals(frame)
    assert rbm.set_params(passthrough=False).fit_transform(frame).shape == (150, 2)


def test_a_general_machine_holds_numbers_as_ordered_bits():
    X = INPUTS["iris"][0]
    machine = BoltzmannMachine(0, random_state=0).fit(X)
    drawn = machine.sample(2000)
    assert_allclose(drawn.mean(axis=0), X.mean(axis=0), rtol=0.05)
    assert np.corrcoef(drawn[:, 2:].T)[0, 1] > 0.8
    assert machine.complete([[np.nan, np.nan, 1.4, np.nan]])[0, 3] < 0.6
    chain = BoltzmannMachine(
        0, connectivity=abs(np.subtract(*np.indices((4, 4)))) == 1, n_iter=5
    ).fit(X)
    first, second, third = chain.feature_slices_[:3]
    assert chain.network_.weights[first, second].all()
    assert not chain.network_.weights[first, third].any()


def test_wide_sparse_rows_take_less_than_a_few_times_their_dense_size():
    X = sparse.random_array((300, 6000), density=0.002, format="csr", random_state=0)
    tracemalloc.start()
    RBM(4, n_iter=1, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 8 * 300 * 6000
