"""scikit-learn's conventions for data, weights and failed fits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skbm._utils.checks import Matrix, as_csr, as_floats


def check_rows(estimator: BaseEstimator, X: Any, *, reset: bool) -> Matrix:
    """An array or CSR array in the user's own dtype and layout, so that nothing is copied."""
    if sparse.issparse(X):
        X = as_csr(X, "X")
    X = validate_data(estimator, X, accept_sparse="csr", reset=reset)
    return as_csr(X, "X") if sparse.issparse(X) else X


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
