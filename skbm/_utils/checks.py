"""Checks of arguments. Every message names the argument."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar

Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None

MAX_BYTES = 16 * 2**30


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def name_some(names: Sequence[Any] | np.ndarray) -> str:
    listed = ", ".join(
        repr(name.item() if isinstance(name, np.generic) else name) for name in names[:5]
    )
    return listed + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    return int(check_scalar(value, name, Integral, min_val=minimum, max_val=2**62))


def check_number(
    value: Any, name: str, low: float = 0, high: float = math.inf, closed: str = "left"
) -> float:
    check_scalar(value, name, Real, min_val=low, max_val=high, include_boundaries=closed)
    if math.isnan(value):
        raise ValueError(f"{name} is NaN; it must be a number from {low} to {high}.")
    return float(value)


def check_option(value: Any, name: str, options: Collection[Any]) -> Any:
    if np.ndim(value) or value not in list(options):
        raise ValueError(f"{name} must be one of {list(options)}; got {value!r}.")
    return value


def check_size(n_bytes: float, request: str, remedy: str) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"{request} would take {n_bytes / 2**30:,.0f} GiB, over the limit of "
            f"{MAX_BYTES // 2**30} GiB. {remedy}"
        )


def check_seed(random_state: Seed) -> np.random.Generator:
    """A generator of our own. As in scikit-learn, None draws on NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state.integers(2**32, size=4))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        source: Any = random_state or np.random
        return np.random.default_rng(source.randint(2**31 - 1, size=4))
    if not isinstance(random_state, Integral) or random_state < 0:
        raise ValueError(
            "random_state must be None, a non-negative integer, a RandomState or a Generator; "
            f"got {random_state!r}."
        )
    return np.random.default_rng(int(random_state))


def as_floats(values: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("it is complex")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error


def as_csr(matrix: Any, name: str) -> sparse.csr_array:
    """A sparse matrix with its indices in range, sorted and unique. The input is left alone."""
    try:
        # SciPy's conversions trust the indices as much as our kernels do, so check them first.
        if matrix.format == "coo":
            matrix = sparse.coo_array((matrix.data, matrix.coords), shape=matrix.shape)
        elif matrix.format in ("csr", "csc", "bsr"):
            matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
            matrix.check_format(full_check=True)
            if (np.diff(matrix.indptr) < 0).any():
                raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}") from error
    matrix = sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def as_square_csr(matrix: Any, name: str) -> sparse.csr_array:
    """A finite float64 copy of a dense or sparse square matrix, without stored zeros."""
    if not sparse.issparse(matrix):
        matrix = as_floats(matrix, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be a square matrix; got shape {matrix.shape}.")
    matrix = as_csr(matrix, name).copy() if sparse.issparse(matrix) else sparse.csr_array(matrix)
    matrix.data = as_floats(matrix.data, name)
    if not np.isfinite(matrix.data).all():
        raise ValueError(f"{name} contains NaN or infinity; every entry must be finite.")
    matrix.eliminate_zeros()
    return matrix
