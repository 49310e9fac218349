"""Later rows are matched to the columns and the values that ``fit`` saw."""

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from skbm import RBM, BoltzmannClassifier, BoltzmannImputer, RBMClassifier


def tiny(**params):
    return RBM(4, n_iter=2, random_state=0, **params)


def people(n=60):
    rng = np.random.default_rng(0)
    emails = [f"user{k}@corp.example" for k in range(n)]
    return pd.DataFrame(
        {"email": emails, "dept": rng.choice(list("ABC"), n), "x": rng.normal(size=n)}
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_columns_are_matched_by_name(convert):
    real, y = people(), np.arange(60) % 2
    models = (
        tiny(),
        RBMClassifier(2, n_iter=2),
        BoltzmannClassifier(tiny()),
        BoltzmannImputer(tiny()),
    )
    with pytest.warns(UserWarning, match="'email' is (skipped|left as it is)"):
        rbm, joint, per_class, imputer = (model.fit(convert(real), y) for model in models)
    real.loc[0, "x"] = np.nan
    whole, other = convert(real), convert(real[["x", "dept"]])
    for method in rbm.transform, rbm.free_energy, joint.predict_proba, per_class.predict_proba:
        assert_array_equal(method(other), method(whole))
    for method, names in (
        (rbm.complete, ["x", "dept"]),
        (rbm.score_cells, ["x", "dept"]),
        (imputer.transform, ["dept", "x"]),
    ):
        found = nw.from_native(method(other)).to_pandas()
        assert_frame_equal(found, nw.from_native(method(whole)).to_pandas()[names])
    with pytest.raises(ValueError, match="now missing:\n- dept"):
        rbm.transform(convert(real[["x"]]))


def test_a_frame_of_numbers_is_matched_by_name(bits):
    frame = pd.DataFrame(bits[:200]).add_prefix("p")
    rbm = tiny().fit(frame)
    assert_array_equal(
        rbm.transform(frame.iloc[:, ::-1]), tiny().fit(bits[:200]).transform(bits[:200])
    )


@pytest.mark.parametrize("as_frame", [False, True])
def test_an_unseen_category_is_missing_and_never_likelier(as_frame):
    X = np.arange(90)[:, None] % 3 * np.ones(2)
    X = pd.DataFrame(X) if as_frame else X
    rbm = RBM(3, visible="categorical", n_iter=2, random_state=0).fit(X)
    rbm.intercept_visible_[2] = -30  # far rarer than any fixed penalty
    rows = (
        type(X)([[0, 1], [1, 1], [2, 1], [7, 1], [np.nan, 1]])
        if as_frame
        else np.array([[0, 1], [1, 1], [2, 1], [7, 1], [np.nan, 1]])
    )
    with pytest.warns(UserWarning, match="did not see: 7"):
        scores, by_cell, features, filled = (
            np.asarray(method(rows))
            for method in (rbm.score_samples, rbm.score_cells, rbm.transform, rbm.complete)
        )
    assert_allclose(scores[3], scores[:3].min())
    assert_allclose(by_cell[3, 0], by_cell[2, 0], atol=1e-4)
    assert_array_equal(features[3], features[4])
    assert filled[3, 0] == 7
