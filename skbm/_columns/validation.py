"""scikit-learn's conventions for data, weights and failed fits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skbm._utils.checks import Matrix, as_csr, as_floats


def is_absent(values: np.ndarray) -> np.ndarray:
    """Which cells are NaN, None or one of pandas' nulls."""
    if values.dtype != object:
        return values != values

    def absent(cell: Any) -> bool:
        return (
            cell is None or type(cell).__name__ == "NAType" or (np.ndim(cell) == 0 and cell != cell)
        )

    return np.asarray(np.frompyfunc(absent, 1, 1)(values), bool)


def with_nan_gaps(X: Any) -> Any:
    """Masked cells, and nulls among objects, as NaN. scikit-learn converts the other nulls."""
    if isinstance(X, np.ma.MaskedArray):
        data = X.data.astype(object) if X.dtype.kind == "U" else with_nan_gaps(X.data)
        return np.where(X.mask, np.nan, data) if X.mask.any() else data
    if hasattr(X, "iloc") and X.ndim == 2 and X.dtypes.eq(object).any():
        return X.mask(X.isna(), np.nan).infer_objects()
    if isinstance(X, list | tuple):
        X = np.asarray(X)
    if isinstance(X, np.ndarray) and X.dtype == object:
        return np.where(is_absent(X), np.nan, X)
    return X


def check_rows(estimator: BaseEstimator, X: Any, *, reset: bool) -> Matrix:
    """An array or CSR array in the user's own dtype and layout, so that nothing is copied.

    ``survey.py`` refuses infinity, in the pass that it makes anyway.
    """
    coding = getattr(estimator, "_coding", None)
    if not reset and coding and not np.array_equal(estimator.n_features_in_, len(coding["kinds"])):
        raise ValueError(f"n_features_in_ must be {len(coding['kinds'])}, as fit left it.")
    X = as_csr(X, "X") if sparse.issparse(X) else with_nan_gaps(X)
    plain = type(X) is np.ndarray and X.size and X.dtype.kind in "biuf" and not reset
    if (
        plain
        and X.shape[1:] == (estimator.n_features_in_,)
        and column_names(estimator).dtype != "O"
    ):
        return X  # as validate_data would, after longer than one row's features take
    X = validate_data(estimator, X, accept_sparse="csr", ensure_all_finite=False, reset=reset)
    if X.dtype.kind not in "biuf":
        X = as_floats(X, "X")
    return as_csr(X, "X") if sparse.issparse(X) else X


def column_names(estimator: BaseEstimator) -> np.ndarray:
    return getattr(estimator, "feature_names_in_", np.arange(estimator.n_features_in_))


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = as_floats(1 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight must have one value for each of the {n_rows} rows of X; got shape "
            f"{weights.shape}."
        )
    if not (np.isfinite(weights.sum()) and (weights >= 0).all()):
        raise ValueError("sample_weight must be finite and not negative.")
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
    """They are read by the code for X, whose errors speak of X."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from error
