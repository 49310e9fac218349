"""The statistics of the training rows that a plan reads, and that samples must match."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import one_blas_thread

_DIRECTIONS = 30
_MOST_COLUMNS = 1024  # of wider rows, the most variable
_PAIRED_COLUMNS = 32
_MOSTLY_ZERO = "directions", "columns"
LEAST_VARIANCE = 0.01  # added to each, so that a cell that is seldom on does not outweigh the rest


class Profile(NamedTuple):
    """Arrays by input unit. ``units @ directions`` are principal components of variance 1."""

    means: np.ndarray
    directions: np.ndarray
    loadings: np.ndarray  # the covariance of each unit with each component
    columns: np.ndarray  # ``units @ columns`` are the most variable columns, standardised
    correlations: np.ndarray  # between those
    n_rows: int

    def state(self) -> dict[str, Any]:
        """Wide rows leave most units at zero in two matrices, so only the others are stored."""
        state = self._asdict()
        for name in _MOSTLY_ZERO:
            units = np.flatnonzero(state[name].any(axis=1))
            state[name] = state[name][units]
            state[f"units_of_{name}"] = units
        return state

    @classmethod
    def read(cls, state: dict[str, Any]) -> Self:
        """Or the plain fields."""
        fields = {name: state[name] for name in cls._fields}
        for name in _MOSTLY_ZERO:
            fields[name] = np.zeros((len(state["means"]), state[name].shape[1]), np.float32)
            fields[name][state.get(f"units_of_{name}", slice(None))] = state[name]
        return cls(**fields)

    @classmethod
    def of(
        cls, rows: Matrix, weights: np.ndarray, means: np.ndarray, slopes: sparse.csr_array
    ) -> Self:
        """``slopes`` turns units into plain columns. The rows have no gaps."""
        # The finish magnifies any rounding, so dense rows take the same path as sparse ones.
        rows = sparse.csr_array(rows)
        shares = (weights / weights.sum()).astype(np.float32)
        centred, slopes = plain_columns(rows, shares, slopes)
        variances = shares @ centred**2
        scales = (variances + LEAST_VARIANCE) ** -0.5
        roots = np.sqrt(shares)[:, None]
        with one_blas_thread():
            count = min(_DIRECTIONS, *centred.shape)
            _, spreads, axes = (
                randomized_svd(roots * centred * scales, count, n_iter=3, random_state=0)
                if count
                else (None, np.zeros(0), np.zeros((0, 0)))
            )
            axes = scales[:, None] * (axes.T / spreads.clip(1e-9))[:, spreads > 0.5]
            loadings = rows.T @ (shares[:, None] * (centred @ axes))
            paired = np.arange(min(_PAIRED_COLUMNS, len(scales)))
            standard = roots * centred[:, paired] / np.sqrt(variances[paired])
            columns = as_dense(slopes[:, paired]) / np.sqrt(variances[paired])
            arrays = slopes @ axes, loadings, columns, standard.T @ standard
        directions, loadings, columns, correlations = (array.astype(np.float32) for array in arrays)
        return cls(means, directions, loadings, columns, correlations, len(shares))


def plain_columns(
    rows: sparse.csr_array, shares: np.ndarray, slopes: sparse.csr_array
) -> tuple[np.ndarray, sparse.csr_array]:
    """The columns that vary, centred and from the most variable down; and their slopes."""
    values = rows @ slopes.astype(np.float32)
    means = shares @ values
    variances = shares @ (values * values) - means**2
    order = np.argsort(-variances, kind="stable")[: min(_MOST_COLUMNS, (variances > 1e-5).sum())]
    return as_dense(values[:, order]) - means[order], slopes[:, order]


def dependence(rows: Matrix, weights: np.ndarray) -> tuple[float, float]:
    """How binary columns hang together: their coherence and their ties.

    Coherence is the leading direction's variance times its share of all the variance. It is large
    where many columns move as one. Ties are a column's squared partial correlations, summed over
    the positive ones; each square is a product over two halves of the rows, so chance adds nothing.
    """
    shares = (weights / weights.sum()).astype(np.float32)
    slopes = sparse.eye_array(rows.shape[1], format="csr")
    centred = plain_columns(sparse.csr_array(rows), shares, slopes)[0][:, : max(len(shares), 256)]
    if min(centred.shape) < 4:
        return 0.0, 0.0
    centred *= np.sqrt(shares)[:, None]
    variances = (centred**2).sum(axis=0)
    partials = []
    with one_blas_thread():
        leading = randomized_svd(centred, 1, n_iter=3, random_state=0)[1][0] ** 2
        for half in centred[::2], centred[1::2]:
            half = half / np.sqrt(variances / 2)
            ridge = (0.05 + len(variances) / len(half)) * np.eye(len(variances), dtype=np.float32)
            precision = np.linalg.inv(half.T @ half + ridge)
            partials.append(
                np.eye(len(variances)) - precision / np.sqrt(np.outer(*[precision.diagonal()] * 2))
            )
    positive = np.sign(partials[0] + partials[1]) * (partials[0] + partials[1]) ** 2 / 4
    chance = (partials[0] - partials[1]) ** 2 / 8
    ties = np.average((positive.clip(0) - chance).sum(axis=1), weights=variances)
    return float(leading**2 / variances.sum()), float(max(ties, 0))
