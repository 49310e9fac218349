"""``BoltzmannImputer``, on arrays and on raw frames."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.impute import KNNImputer
from sklearn.utils import estimator_checks

from skbm import RBM, BoltzmannImputer, BoltzmannMachine


def quick(**params):
    return BoltzmannImputer(RBM(16, n_iter=200, alpha=0.003), random_state=0, **params)


def animals(n=300):
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=n)
    return pd.DataFrame(
        {
            "name": pd.array(np.array(["cat", "hen", "ant"])[kind], "string"),
            "home": pd.Categorical(np.array(["house", "farm", "hill"])[kind], ordered=True),
            "sound": pd.array(np.array(["mew", "cluck", "none"], object)[kind], object),
            "flies": pd.array(kind == 1, "boolean"),
            "legs": pd.array(np.array([4, 2, 6])[kind], "Int8"),
            "mass": rng.normal(np.array([4, 2, 0.1])[kind], 0.2).astype(np.float32),
            "days": pd.array(rng.normal(np.array([500, 300, 50])[kind], 10).round(), "Int64"),
        }
    ).set_axis([f"r{row % 200}" for row in range(n)])


def one_missing_a_row(frame):
    return frame.mask(np.arange(len(frame))[:, None] % 7 == np.arange(7))


def test_a_frame_keeps_its_values_dtypes_names_and_index():
    truth = animals()
    holed = one_missing_a_row(truth)
    before = holed.copy()
    imputer = quick().fit(holed)
    filled = imputer.transform(holed)
    assert_frame_equal(holed, before)
    assert imputer.column_kinds_ == [
        "categorical",
        "ordinal",
        "categorical",
        "binary",
        *["ordinal"] * 3,
    ]
    assert_frame_equal(filled.iloc[:, :5], truth.iloc[:, :5])
    assert_frame_equal(filled.mask(holed.isna().to_numpy()), holed)
    assert_allclose(filled["mass"], truth["mass"], atol=1)
    assert_allclose(filled["days"].to_numpy(float), truth["days"].to_numpy(float), atol=70)


def test_polars_frames():
    def convert(frame):
        columns = {
            name: [None if pd.isna(v) else v for v in frame[name].tolist()] for name in frame
        }
        types = {
            "home": pl.Enum(["house", "farm", "hill"]),
            "sound": pl.Categorical,
            "legs": pl.Int8,
        }
        return pl.DataFrame(columns).cast(types)

    truth, holed = convert(animals()), convert(one_missing_a_row(animals()))
    filled = quick().fit_transform(holed)
    assert filled.schema == truth.schema
    assert filled[:, :5].equals(truth[:, :5])
    assert not filled.null_count().to_numpy().any()


@pytest.mark.parametrize(
    "convert", [lambda f: f.to_numpy(object), lambda f: f.to_numpy(object).tolist()]
)
def test_arrays_of_objects(convert):
    filled = quick().fit_transform(convert(one_missing_a_row(animals())))
    assert filled[:, :5].tolist() == animals().iloc[:, :5].to_numpy(object).tolist()


def test_another_table_whose_columns_pandas_typed_differently():
    text = animals().to_csv(index=False)
    imputer = quick().fit(pd.read_csv(io.StringIO(text)))
    other = pd.read_csv(io.StringIO(text.splitlines()[0] + "\n,farm,,,,2.0,\n,,,,,,\n"))
    filled = imputer.transform(other.astype({"home": "category"}))
    assert filled.iloc[0, :5].tolist() == ["hen", "farm", "cluck", True, 2]
    assert filled.notna().all(axis=None)


@pytest.mark.slow
def test_multiple_imputations_follow_the_posterior():
    imputer = quick(sample_posterior=True, n_models=2).fit(animals())
    blank = animals(900).mask(np.ones((900, 7), bool))
    first, second = imputer.transform(blank), imputer.transform(blank)
    assert (first["name"] != second["name"]).mean() > 0.4
    assert ((first["name"] == "hen") == first["flies"]).mean() > 0.95
    assert_frame_equal(imputer.fit(animals()).transform(blank), first)


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.slow
def test_continuous_columns_are_filled_better_than_by_neighbours(load):
    X = load().data
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    ours = BoltzmannImputer(random_state=0).fit_transform(holed) / X.std(axis=0)
    neighbours = KNNImputer(n_neighbors=15).fit_transform(holed / X.std(axis=0))
    errors = [((filled - X / X.std(axis=0)) ** 2).mean() for filled in (ours, neighbours)]
    assert errors[0] < errors[1]


def test_a_nearly_collinear_column_is_filled_closely():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)) @ [[1, 0, 1], [0, 50, 2]] + rng.normal(0, 0.01, (400, 3)) + 100
    holed = np.where(np.arange(400)[:, None] % 9 == np.arange(3), np.nan, X)
    errors = (BoltzmannImputer(random_state=0).fit_transform(holed) - X) / X.std(axis=0)
    assert errors[np.isnan(holed)].std() < 0.1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.nan, "every value in it is missing"),
        ([f"id{row}" for row in range(300)], "like an identifier"),
        ([1, "a"] * 150, "not all numbers.*as 1 shows"),
    ],
)
def test_a_column_that_cannot_be_modelled_is_named_and_kept(values, message):
    frame = one_missing_a_row(animals()).assign(odd=values)
    with pytest.warns(UserWarning, match=f"Column 'odd' is left as it is.*{message}"):
        filled = quick().fit_transform(frame)
    assert_frame_equal(filled[["odd"]], frame[["odd"]])
    assert filled.iloc[:, :7].notna().all(axis=None)


def test_unseen_and_untidy_categories_are_named():
    imputer, row = quick().fit(animals()), animals(1).assign(name="Cat ", legs=pd.NA)
    with pytest.warns(UserWarning, match="Column 'name' .* did not see: 'Cat '.*case or spaces"):
        filled = imputer.transform(row)
    assert filled["name"].tolist() == ["Cat "]
    assert filled["legs"].notna().all()
    with pytest.warns(UserWarning, match="Column 'name' has categories that differ only by case"):
        imputer.fit(pd.concat([animals(), filled]))
    with pytest.warns(UserWarning, match="holds 'Cat ', which counts as one of its rare labels"):
        assert imputer.transform(row)["name"].tolist() == ["Cat "]


def test_bad_tables_are_refused_by_column():
    imputer = BoltzmannImputer(RBM(2, n_iter=1)).fit(animals())
    with pytest.raises(ValueError, match="Column 'mass' holds another type"):
        imputer.transform(animals().assign(mass="heavy"))
    with pytest.raises(ValueError, match="Column 'mass' of X contains infinity"):
        imputer.fit(animals().assign(mass=np.inf))


def test_a_general_machine_fills_two_valued_columns():
    votes = np.array([["y", "y", "n"], ["n", "n", "y"]] * 20, object)
    imputer = BoltzmannImputer(BoltzmannMachine(0, n_iter=100)).fit(votes)
    assert_array_equal(imputer.transform([["y", None, np.nan]]), votes[:1])


def test_draws_keep_a_tight_relation():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 1)) + [0, 0.1] * rng.normal(size=(600, 2))
    holed = np.where(np.arange(600)[:, None] < [0, 200], np.nan, X)
    drawn = quick(sample_posterior=True, n_models=1).fit_transform(holed)
    assert 0.07 < np.diff(drawn[:200]).std() < 0.17


def test_successive_draws_carry_the_models_uncertainty():
    """A share that 40 rows show is uncertain by 0.08, however many values it imputes."""
    rng, blank = np.random.default_rng(0), np.full((4000, 1), np.nan)
    X = (rng.random((40, 1)) < 0.5) * 1.0

    def spread(n_models):
        imputer = BoltzmannImputer(
            RBM(2, n_iter=100), sample_posterior=True, n_models=n_models, random_state=0
        )
        imputer.fit(X)
        return np.std([imputer.transform(blank).mean() for _ in range(12)])

    assert spread(1) < 0.02 < 0.04 < spread(12) < 0.12


def test_years_and_a_few_whole_numbers_keep_their_order():
    X = pd.DataFrame({"year": np.arange(1950, 2020), "level": 2.5 * np.arange(70)})
    X.loc[60, "level"] = np.nan
    assert_allclose(quick().fit_transform(X).level[60], 150, atol=12)
    x = np.array([1, 2, 4, 5, 8, 9, 12, 13.0])
    assert 14 <= quick().fit(np.c_[x, 2 * x]).transform([[9, np.nan]])[0, 1] <= 24


def test_intervals_and_ordered_categories_stay_in_order():
    bands = pd.cut(np.tile([5, 30, 80], 20), [0, 18, 65, 99])
    imputer = quick().fit(pd.DataFrame({"band": bands, "tag": list("abc") * 20}))
    new = pd.DataFrame({"band": pd.Categorical([bands[2], None], ordered=True), "tag": ["c", "a"]})
    assert imputer.transform(new).band.cat.categories.tolist() == [bands[0], bands[2]]


@pytest.mark.parametrize(
    "read",
    [
        lambda text: pl.read_csv(text.encode()),
        lambda text: pd.read_csv(io.StringIO(text), dtype_backend="numpy_nullable"),
        lambda text: pd.read_csv(io.StringIO(text), dtype_backend="pyarrow"),
    ],
)
@pytest.mark.parametrize(
    "text", ["name,mass\ncat,\nhen,2\n", "name,mass\ncat,\n", "name,mass\n,4.1\n"]
)
def test_a_small_batchs_dtype_widens(read, text):
    filled = quick().fit(animals()[["name", "mass"]]).transform(read(text))
    assert filled["name"][0] == "cat"
    assert 3.5 < filled["mass"][0] < 4.5
    assert filled["mass"][0] != 4


def test_markers_indicators_and_empty_columns():
    X = pd.DataFrame({"a": [1, 2, -1] * 9, "b": ["x", "y", "x"] * 9, "c": -1})
    options = {"missing_values": -1, "add_indicator": True}
    kept = quick(keep_empty_features=True, **options).fit(X)
    assert kept.transform(X).iloc[2].tolist() == [1, "x", 0, True, True]
    dropped = quick(keep_empty_features=False, **options).fit(X)
    names = ["a", "b", "missingindicator_a", "missingindicator_c"]
    assert list(dropped.transform(X)) == names == dropped.get_feature_names_out().tolist()


@pytest.mark.parametrize(
    "name",
    [
        "set_output_transform",
        "set_output_transform_pandas",
        "global_output_transform_pandas",
        "set_output_transform_polars",
        "transformer_get_feature_names_out_pandas",
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")  # the checks mix frames and arrays
def test_set_output(name):
    getattr(estimator_checks, "check_" + name)(
        "BoltzmannImputer", BoltzmannImputer(RBM(2, n_iter=1))
    )
