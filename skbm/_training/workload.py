"""The figures of the training rows that a plan depends on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from skbm._modes.profile import variable_columns
from skbm._utils.matrices import Matrix
from skbm._utils.threads import one_blas_thread

_MOST_REPEATS = 10  # that a weight may count as, against the penalty
_MANY_ROWS = 10_000  # that weights may always count as


class Dependence(NamedTuple):
    """How binary columns hang together."""

    coherence: float = 0.0  # the leading component's variance, times its share of all the variance
    ties: float = 0.0  # a typical column's sum of squared positive partial correlations


def _partial_correlations(standard: np.ndarray) -> np.ndarray:
    n_rows, width = standard.shape
    ridge = (0.05 + width / n_rows) * np.eye(width, dtype=np.float32)
    precision = np.linalg.inv(standard.T @ standard + ridge)
    return np.eye(width) - precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))


def measure_dependence(rows: Matrix, weights: np.ndarray) -> Dependence:
    """The difference between two halves of the rows shows what chance adds to the ties."""
    shares = (weights / weights.sum()).astype(np.float32)
    identity = sparse.eye_array(rows.shape[1], format="csr")
    centred, _ = variable_columns(sparse.csr_array(rows), shares, identity)
    centred = centred[:, : max(len(shares), 256)]
    if min(centred.shape) < 4:
        return Dependence()
    weighted = centred * np.sqrt(shares)[:, None]
    variances = (weighted**2).sum(axis=0)
    with one_blas_thread():
        _, (leading_spread,), _ = randomized_svd(weighted, 1, n_iter=3, random_state=0)
        first = _partial_correlations(weighted[::2] / np.sqrt(variances / 2))
        second = _partial_correlations(weighted[1::2] / np.sqrt(variances / 2))
    squares = ((first + second) / 2).clip(0) ** 2
    by_chance = (first - second) ** 2 / 8
    ties = np.average((squares - by_chance).sum(axis=1), weights=variances)
    return Dependence(float((leading_spread**2) ** 2 / variances.sum()), float(max(ties, 0)))


class Workload(NamedTuple):
    reading: str  # "bits", "grey", "counts" or "table"
    images: bool  # of bits or of grey levels
    is_grey: bool
    n_rows: int  # in hand
    n_effective: float  # rows seen so far, counting a weight as that many repeats
    n_distinct: float  # the same, were every weight 1
    n_visible: int
    n_columns: float  # of which four categories or levels make one
    n_gaussian: int
    n_levels: int  # of all the ordinal columns
    entropy: float  # of independent columns, in nats: how much there is to overfit
    n_strata: int
    apart: float  # the share of the rows that chains cannot reach from the largest stratum
    dependence: Callable[[], Dependence]  # which takes a while
    n_classes: int
    labelled: float  # the share of the rows
    varies: bool  # whether any column does
    streaming: bool  # whether this is one pass of partial_fit

    @property
    def n_against_prior(self) -> float:
        """Huge weights, such as a survey's, show no more of the world than their rows do."""
        return min(self.n_effective, max(_MOST_REPEATS * self.n_distinct, _MANY_ROWS))

    @property
    def are_words(self) -> bool:
        """Whether features train as for text, which suits counts, and bits other than images."""
        return self.reading == "counts" or (self.reading == "bits" and not self.images)
