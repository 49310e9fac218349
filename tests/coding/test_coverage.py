"""``partial_fit`` learns a later chunk, or refuses it with a remedy that works."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbm import RBM, BoltzmannMachine, RBMClassifier


def chunk(rng, n=300):
    return pd.DataFrame(
        {
            "label": rng.choice(list("abc"), n).astype(object),
            "tail": [f"tag {k}" for k in rng.zipf(1.5, n)],
            "x": rng.normal(size=n),
            "heavy": rng.lognormal(0, 2, n),
            "stars": rng.choice([1, 2, 5], n),
            "term": rng.choice([36, 60], n),
            "fee": 0,
        }
    )


CHANGES = {"label": "new", "tail": "tag new", "x": 6.0, "stars": 3, "term": 48, "fee": 2.5}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.filterwarnings("ignore:Column 'label' holds a category")
def test_a_chunk_that_the_coding_cannot_hold_is_refused_and_changes_nothing(name):
    rng = np.random.default_rng(0)
    rbm = RBM(2, random_state=0).partial_fit(chunk(rng))
    before, later = pickle.dumps(rbm), chunk(rng).astype({"fee": float})
    later.loc[::2, name] = CHANGES[name]
    with pytest.raises(ValueError, match=f"column '{name}' holds values.*Shuffle the rows"):
        rbm.partial_fit(later)
    assert pickle.dumps(rbm) == before


def test_a_drift_is_noticed_a_row_at_a_time():
    rng = np.random.default_rng(0)
    rbm = RBM(2).partial_fit(rng.normal(size=(100, 2)))
    with pytest.raises(ValueError, match="column 1 holds values"):
        for row in rng.normal([0, 6], size=(20, 1, 2)):
            rbm.partial_fit(row)


@pytest.mark.parametrize("n_rows", [30, 300])
@pytest.mark.parametrize("model", [RBM(2), BoltzmannMachine(2), RBMClassifier(2)], ids=repr)
def test_a_steady_stream_is_never_refused(model, n_rows):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 2
    for _ in range(12):
        model.partial_fit(chunk(rng, n_rows), *[y, [0, 1]] * hasattr(model, "predict"))
    assert len(model.history_["epoch"]) >= 12


def test_a_column_that_was_empty_is_refused_once_it_has_values():
    X = chunk(np.random.default_rng(0))
    with pytest.warns(UserWarning, match="'x' is skipped"):
        rbm = RBM(2).partial_fit(X.assign(x=np.nan))
    with pytest.raises(ValueError, match="column 'x' holds values"):
        rbm.partial_fit(X)


def test_the_remedies_work():
    rng, dtype = np.random.default_rng(0), pd.CategoricalDtype(["a", "b", "new"])

    def rows(labels, mean):
        label = pd.Series(rng.choice(labels, 300), dtype=dtype)
        return pd.DataFrame({"label": label, "x": rng.normal(mean, size=300), "flag": mean > 0})

    rbm = RBM(8, visible={"label": "categorical", "x": "gaussian"}, random_state=0)
    rbm.partial_fit(rows(["a", "b"], 0))
    for _ in range(60):
        rbm.partial_fit(rows(["a", "new"], 4))
    drawn = rbm.sample(1000)
    assert_allclose((drawn.label == "new").mean(), 0.5, atol=0.15)
    assert_allclose(drawn.x.mean(), 4, atol=0.5)
    assert drawn.flag.mean() > 0.8


def test_time_may_pass_in_a_stream_for_features():
    X = pd.DataFrame(
        {"when": pd.date_range("2024", periods=900, freq="h"), "x": np.arange(900) % 5}
    )
    rbm = RBM(2).partial_fit(X[:300], X.x[:300]).partial_fit(X[300:], X.x[300:])
    assert rbm.inverse_transform(rbm.transform(X)).x.equals(X.x)
    with pytest.raises(ValueError, match="column 'when' holds values"):
        RBM(2).partial_fit(X[:300]).partial_fit(X[300:])
