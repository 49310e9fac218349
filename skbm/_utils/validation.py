"""scikit-learn's conventions for data, weights and failed fits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array


def is_absent(values: np.ndarray) -> np.ndarray:
    """Which cells are NaN, None or one of pandas' nulls."""
    if values.dtype != object:
        return values != values

    def absent(cell: Any) -> bool:
        return (
            cell is None or type(cell).__name__ == "NAType" or (np.ndim(cell) == 0 and cell != cell)
        )

    return np.fromiter(map(absent, values.flat), bool, values.size).reshape(values.shape)


def with_nan_for_missing(X: Any) -> Any:
    """Masked cells, and nulls among objects, as NaN."""
    if isinstance(X, np.ma.MaskedArray):
        data = X.data.astype(object) if X.dtype.kind == "U" else with_nan_for_missing(X.data)
        return np.where(X.mask, np.nan, data) if X.mask.any() else data
    if isinstance(X, list | tuple):
        X = np.asarray(X)
    if isinstance(X, np.ndarray) and X.dtype == object:
        return np.where(is_absent(X), np.nan, X)
    return X


def column_names(estimator: BaseEstimator) -> np.ndarray:
    return getattr(estimator, "feature_names_in_", np.arange(estimator.n_features_in_))


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    options = {"ensure_2d": False, "ensure_min_samples": 0, "ensure_non_negative": True}
    weights = check_array(sample_weight, dtype=float, input_name="sample_weight", **options)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight must have one value for each of the {n_rows} rows of X; got shape "
            f"{weights.shape}."
        )
    if np.isinf(weights.sum()):
        raise ValueError("The sum of sample_weight overflows. Scale it down.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; some weight must be non-zero.")
    return np.broadcast_to(weights, n_rows)


@contextmanager
def all_or_nothing(estimator: BaseEstimator) -> Iterator[None]:
    """Undoes a fit that fails or is interrupted. Fits replace attributes, and never alter them."""
    before = vars(estimator).copy()
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


@contextmanager
def naming_validation_rows() -> Iterator[None]:
    """Within it, an error about X is said to be about the validation rows."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from error
