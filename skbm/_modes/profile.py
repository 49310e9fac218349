"""The statistics of the training rows that samples must match: means, components and pairs."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from skbm._models.units.units import Units
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import one_blas_thread

LEAST_VARIANCE = 0.01  # added to each, so that a cell that is seldom on does not outweigh the rest
_MOST_COMPONENTS = 30
_MOST_COLUMNS = 1024  # of wider rows, the most variable
_PAIRED_COLUMNS = 32
_MOSTLY_ZERO = "directions", "columns"


def variable_columns(
    rows: sparse.csr_array, shares: np.ndarray, slopes: sparse.csr_array
) -> tuple[np.ndarray, sparse.csr_array]:
    """The columns of ``rows @ slopes`` that vary, centred and in order of variance; and slopes."""
    values = rows @ slopes.astype(np.float32)
    means = shares @ values
    variances = shares @ (values * values) - means**2
    count = min(_MOST_COLUMNS, (variances > 1e-5).sum())
    order = np.argsort(-variances, kind="stable")[:count]
    return as_dense(values[:, order]) - means[order], slopes[:, order]


def _principal_axes(weighted: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Axes as (columns, components), scaled to variance 1, by randomised SVD (Halko et al. 2011).

    ``weighted`` has the centred rows, times the roots of their shares.
    """
    count = min(_MOST_COMPONENTS, *weighted.shape)
    if not count:
        return np.zeros((0, 0))
    scales = (variances + LEAST_VARIANCE) ** -0.5
    _, spreads, axes = randomized_svd(weighted * scales, count, n_iter=3, random_state=0)
    return scales[:, None] * (axes.T / spreads.clip(1e-9))[:, spreads > 0.5]


class Profile(NamedTuple):
    """Arrays by input unit."""

    means: np.ndarray
    directions: np.ndarray  # ``units @ directions`` are principal components of variance 1
    loadings: np.ndarray  # the covariance of each unit with each component
    columns: np.ndarray  # ``units @ columns`` are the most variable columns, standardised
    correlations: np.ndarray  # between those
    n_rows: int

    @classmethod
    def of(
        cls, rows: Matrix, weights: np.ndarray, means: np.ndarray, slopes: sparse.csr_array
    ) -> Self:
        """``slopes`` turns units into plain columns. The rows are complete."""
        # Calibration magnifies any rounding, so dense rows take the same path as sparse ones.
        rows = sparse.csr_array(rows)
        shares = (weights / weights.sum()).astype(np.float32)
        centred, slopes = variable_columns(rows, shares, slopes)
        variances = shares @ centred**2
        weighted = np.sqrt(shares)[:, None] * centred
        paired = np.arange(min(_PAIRED_COLUMNS, len(variances)))
        spreads = np.sqrt(variances[paired])
        standard = weighted[:, paired] / spreads
        with one_blas_thread():
            axes = _principal_axes(weighted, variances)
            loadings = rows.T @ (shares[:, None] * (centred @ axes))
            return cls(
                means=means,
                directions=(slopes @ axes).astype(np.float32),
                loadings=loadings.astype(np.float32),
                columns=(as_dense(slopes[:, paired]) / spreads).astype(np.float32),
                correlations=(standard.T @ standard).astype(np.float32),
                n_rows=len(shares),
            )

    def unit_variances(self, visible: Units) -> np.ndarray:
        variances = self.means * (1 - self.means)
        variances[visible.gaussian.units] = 1
        return variances + LEAST_VARIANCE

    def state(self) -> dict[str, Any]:
        """Wide rows leave most units at zero in two matrices, so only the others are stored."""
        state = self._asdict()
        for name in _MOSTLY_ZERO:
            units = np.flatnonzero(state[name].any(axis=1))
            state[name] = {"units": units, "rows": state[name][units]}
        return state

    @classmethod
    def read(cls, state: dict[str, Any]) -> Self:
        fields = dict(state)
        for name in _MOSTLY_ZERO:
            rows = state[name]["rows"]
            fields[name] = np.zeros((len(state["means"]), rows.shape[1]), np.float32)
            fields[name][state[name]["units"]] = rows
        return cls(**fields)
