"""Chooses the direct edges of a machine that has hidden units, by partial correlation.

Given all the other columns, what is left between two is what no hidden unit could supply cheaply.
With the correlations R, that is an entry of the precision P = (R + ridge I)^-1. Its variance by
chance follows from the rows' residuals e = z P: it is about E[e_a^2] E[e_b^2] / n.
"""

import numpy as np
from scipy import sparse

from skbm._training.dataset import Dataset
from skbm._utils.matrices import as_dense
from skbm._utils.repeats import FEWEST_ROWS, as_repeats
from skbm._utils.threads import one_blas_thread, slices, stop_if_cancelled

_EVIDENCE = 4  # standard errors
_WIDEST = 2048  # scores; a wider table has edges only within each stretch of so many
_CELLS = 2**24
_LEAST_RIDGE = 0.02
_LEAST_RESIDUAL = 0.4  # of the variance that the precision implies


def read_scores(dataset: Dataset, scores: sparse.csr_array) -> np.ndarray:
    """The scores, of shape (rows, scores), with NaN for a missing cell."""
    scores = scores[: dataset.coder.visible.n_units].astype(np.float32)
    return np.vstack([as_dense(dataset.read(part) @ scores) for part in dataset.parts()])


def _standardised(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A missing cell counts as the mean, which weakens a tie and adds none."""
    known = ~np.isnan(values)
    means = shares @ np.where(known, values, 0) / (shares @ known).clip(1e-30)
    centred = np.where(known, values - means, 0)
    return centred / np.sqrt(shares @ centred**2 + 1e-9)


def _z_scores(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n_rows = weights.sum()
    width = values.shape[1]
    shares = (weights / n_rows).astype(np.float32)
    roots = np.sqrt(shares)[:, None]
    standard = _standardised(values, shares)
    weighted = roots * standard
    ridge = _LEAST_RIDGE + width / n_rows
    precision = np.linalg.inv(weighted.T @ weighted + ridge * np.eye(width))
    squares = (standard @ precision.astype(np.float32)) ** 2
    # A column that the others fix has no residual, and would make its faintest tie seem sure.
    least = _LEAST_RESIDUAL * precision.diagonal() / (1 + ridge) ** 2
    variances = np.maximum(shares @ squares, least)
    usual = np.outer(variances, variances)
    # Two rare values that meet once are no evidence, which only the rows' own products show. The
    # logarithmic mean of the two variances makes the test a Poisson count's likelihood ratio.
    squares *= roots
    ratios = (squares.T @ squares / usual).clip(1 + 1e-6)
    by_chance = usual * (ratios - 1) / np.log(ratios)
    # The other columns use up some of the rows' degrees of freedom.
    n_free = n_rows - width + ridge**2 * (precision**2).sum()
    # An edge of a value that only a few rows hold would give those rows away.
    is_common = n_rows / (shares @ standard**4 + 1e-30) >= FEWEST_ROWS
    return abs(precision) * np.sqrt(n_free / by_chance) * np.outer(is_common, is_common)


def choose_edges(
    dataset: Dataset,
    scores: sparse.csr_array,
    owners: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Two rows of scores, for the pairs that chance cannot explain."""
    found = []
    for stretch in slices(len(owners), _WIDEST):
        stop_if_cancelled()
        some = dataset.sample(_CELLS // (stretch.stop - stretch.start), rng)
        with one_blas_thread():
            z_scores = _z_scores(read_scores(some, scores[:, stretch]), as_repeats(some.weights))
        apart = owners[stretch, None] < owners[stretch]
        found.append(stretch.start + np.array(np.nonzero(apart & (z_scores > _EVIDENCE))))
    return np.hstack(found, dtype=np.int32)
