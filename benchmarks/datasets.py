"""The labelled data sets, each split into training and test rows and their targets."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import load
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

Split = tuple[Any, np.ndarray, Any, np.ndarray]
KEYS = "X_train", "y_train", "X_test", "y_test"
TARGETS = {"bikes": "cnt", "midwest": "Census_Region", "salaries": "current_annual_salary"}


def cut(X: Any, y: np.ndarray, n_train: int) -> Split:
    return X[:n_train], y[:n_train], X[n_train:], y[n_train:]


def small_tables(data: Path) -> list[Split]:
    arrays = load(data, "classes")
    names = sorted({key.split("/")[0] for key in arrays})
    splits: Any = [tuple(arrays[f"{name}/{key}"] for key in KEYS) for name in names]
    return splits


def news(data: Path, transformer: Any) -> Split:
    arrays = load(data, "news")
    counts = sparse.csr_array(tuple(arrays[key] for key in ("data", "indices", "indptr")))
    X, y, X_test, y_test = cut(counts, arrays["y"], 5000)
    return transformer.fit_transform(X), y, transformer.transform(X_test), y_test


def mnist(data: Path) -> Split:
    X, y, test, y_test = map(load(data, "mnist").get, KEYS)
    return np.float32(X), y, np.float32(test), y_test


def banking(data: Path) -> Split:
    table = pd.read_csv(data / "frames" / "banking.csv.gz")
    texts, y, test, y_test = cut(table.text, table.category.to_numpy(str), 10_003)
    words = TfidfVectorizer(min_df=2)
    return words.fit_transform(texts), y, words.transform(test), y_test


def raw_frame(data: Path, name: str) -> Split:
    """As ``read_csv`` gives it. The bikes are split by time."""
    table = pd.read_csv(data / "frames" / f"{name}.csv.gz")
    table = table if name == "bikes" else table.sample(frac=1, random_state=0)
    y = table.pop(TARGETS[name]).to_numpy()
    return cut(table, y, len(y) * 3 // 4)


def one_hot_columns(seed: int) -> Split:
    rng = np.random.default_rng(seed)
    codes = rng.integers(30, size=(6000, 3))
    y = rng.normal(size=(3, 30))[np.arange(3), codes].sum(axis=1) > 0
    return cut(pd.DataFrame(OneHotEncoder().fit_transform(codes).toarray()), y, 1000)


def shops(seed: int) -> Split:
    """30 shops, each seen on 40 training days and 100 later ones."""
    rng, shop = np.random.default_rng(seed), np.tile(np.arange(30), 140)
    X = pd.DataFrame(rng.normal(size=(len(shop), 2)), columns=["rain", "wind"])
    y = 2 * rng.normal(size=30)[shop] + 0.5 * rng.logistic(size=len(shop)) > 0
    return cut(X.assign(shop=[f"shop {k}" for k in shop]), y, 1200)


def plain_columns() -> Any:
    """Standardised numbers with indicators of their blanks, and one-hot labels."""
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    labels = OneHotEncoder(min_frequency=2, handle_unknown="infrequent_if_exist")
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (labels, make_column_selector(dtype_exclude="number")),
    )
