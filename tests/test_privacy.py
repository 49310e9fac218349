"""Planted values must turn up neither in a stored model nor in its samples."""

import pickle
import struct

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skbm import RBM, BoltzmannImputer, BoltzmannOutlierDetector, RBMClassifier
from skbm._coding.levels import Levels


def payroll(n_people=150, n_months=4):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "email": [f"user{k}@corp.example" for k in range(n_people)],
            "name": [f"Person {chr(65 + k % 26)}{chr(97 + k // 26)}" for k in range(n_people)],
            "salary": rng.lognormal(11, 0.4, n_people).round(2),
            "shares": rng.integers(10**6, 10**9, n_people),
            "team": rng.choice(["red", "green", "blue"], n_people),
        }
    )
    rows = people.loc[people.index.repeat(n_months)].reset_index(drop=True)
    rows["hours"] = rng.normal(160, 9, len(rows))
    rows["award"] = 0.0
    rows.loc[7, ["team", "hours", "award"]] = "witness protection", 987.654321, 73412.55
    return rows


def holds(blob, value):
    spellings = [value.encode()] if isinstance(value, str) else []
    spellings += [] if spellings else [struct.pack(f"{end}d", value) for end in "<>"]
    spellings += [struct.pack("<i", value)] if isinstance(value, int) else []
    return any(spelling in blob for spelling in spellings)


@pytest.mark.parametrize(
    "model",
    [
        RBM(8, objective="likelihood", n_iter=3),
        RBMClassifier(8, n_iter=3),
        BoltzmannImputer(RBM(8, n_iter=3)),
        BoltzmannOutlierDetector(RBM(8, n_iter=3)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_payroll_does_not_leak(model):
    X = payroll()
    with pytest.warns(UserWarning, match="'(email|name)' is (skipped|left as it is).*identifier"):
        blob = pickle.dumps(model.fit(X, X.hours > 160))
    secrets = X.drop(columns=["team", "award"]).to_numpy(object).ravel().tolist()
    assert holds(blob, "green")
    assert not [v for v in {*secrets, "witness protection", 73412.55} if holds(blob, v)]
    if type(model) is RBM:
        drawn = model.sample(500)
        assert not drawn.drop(columns=["team", "award"]).isin(secrets).any(axis=None)
        assert set(drawn.team.dropna()) == {"red", "green", "blue"}


def test_a_declared_column_is_kept():
    X = payroll()[["name", "team"]]
    model = RBM(4, n_iter=1, visible="categorical").fit(X)
    assert model.sample(20).name.isin(X.name).all()
    assert "witness protection" in model.conditional("team")


def test_a_bootstrap_stores_no_number_that_it_happens_to_weigh_heavily():
    X = np.random.default_rng(0).lognormal(size=(60, 4))
    blob = pickle.dumps(BoltzmannImputer(RBM(2, n_iter=1), sample_posterior=True).fit(X))
    assert not [value for value in X.ravel().tolist() if holds(blob, value)]


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("usual", [None, "nothing to report"])
@pytest.mark.parametrize("n_notes", [1, 2, 15])
@pytest.mark.filterwarnings("ignore:Column 'note' is skipped")
def test_a_few_notes_are_not_kept(n_notes, usual, dtype):
    notes = [f"Patient {chr(65 + k)} is ill" for k in range(n_notes)]
    X = pd.DataFrame({"note": pd.Series(notes + [usual] * (400 - n_notes), dtype=dtype)})
    model = RBM(2, n_iter=1).fit(X.assign(x=np.arange(400) % 7))
    assert not [note for note in notes if holds(pickle.dumps(model), note)]


@pytest.mark.parametrize(
    "convert",
    [
        lambda names: pd.DataFrame({"who": pd.Categorical(names)}),
        lambda names: pd.DataFrame({"who": pd.Categorical(names, ordered=True)}),
        lambda names: pl.DataFrame({"who": pl.Series(names, dtype=pl.Enum(sorted(set(names))))}),
        lambda names: pl.DataFrame({"who": pl.Series(names, dtype=pl.Categorical)}),
        lambda names: pa.table({"who": pa.array(names).dictionary_encode()}),
    ],
)
@pytest.mark.parametrize("by_weight", [False, True])
def test_the_labels_of_unused_rows_are_not_kept(convert, by_weight):
    X = convert([f"Person {letter}" for letter in "ABCDEF" for _ in range(10)])
    model = RBM(2, n_iter=1)
    model.fit(X, sample_weight=np.arange(60) < 30) if by_weight else model.fit(X[:30])
    blob = pickle.dumps(model)
    assert [holds(blob, f"Person {letter}") for letter in "ABCDEF"] == 3 * [True] + 3 * [False]


@pytest.mark.parametrize("third", ["c", "b"], ids=["categories", "flags"])
def test_no_mode_is_a_single_row(third):
    rng = np.random.default_rng(0)
    X = rng.choice(list("ab"), (300, 40), p=[0.95, 0.05]).astype(object)
    X[:100, :20], X[-1, 20:] = third, "b"
    modes = RBM(4, n_iter=1, random_state=0).fit(X)._fitted().model.modes
    assert len(modes) > 1
    assert modes.shares.min() * 300 > 4


@given(st.integers(0, 10**6), st.integers(3, 300), st.integers(1, 2))
def test_levels_hold_no_rare_value(seed, n, repeats):
    values = np.random.default_rng(seed).lognormal(size=n).repeat(repeats)
    state = Levels.fit(values, np.ones(len(values)), 40).state
    assert not np.isin(values, [state[name] for name in ("lows", "highs", "means")]).any()
    assert 0 < state["lows"][0] < values.min()
    assert (state["lows"][1:] > state["highs"][:-1]).all()
