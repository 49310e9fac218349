"""Groups clusters into strata: sets of them that chains can move within, but not between.

Two clusters join if their rows do not avoid the border between them, or if their Bhattacharyya
distance, -log sum_v sqrt(p(v) q(v)), is small. The strata are the connected components.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from skbm._models.modes import Modes
from skbm._modes.mixture import PRIOR_ROWS, unit_log_likelihoods
from skbm._utils.threads import slices

_BORDER = 0.15  # of the distance between two clusters, on either side of their border
_AT_THE_BORDER = 0.08  # of the smaller one's rows; with fewer, their density has a deep dip
_CROSSABLE = 6  # nats of distance, at which a chain crosses every few hundred sweeps
_FEW_ROWS = 8
_NEGLIGIBLE = 0.003  # so small a share of rows apart from the rest is not worth slower training


def _left_out(modes: Modes, rows: np.ndarray, clusters: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The rows' scores under their ``own`` clusters, had each row been left out of the mean.

    A wide row pulls its own centre so hard that any clusters would otherwise seem apart.
    """
    scores = own.copy()
    sizes = np.maximum(modes.shares * len(rows), 1)
    for part in slices(len(rows), 1 + 2**16 // rows.shape[1]):
        means = modes.means[clusters[part]]
        known = ~np.isnan(rows[part])
        values = np.nan_to_num(rows[part])
        n_others = sizes[clusters[part], None] - 1 + PRIOR_ROWS
        of_others = means + known * (means - values) / n_others
        scores[part] += unit_log_likelihoods(modes.units, values, known, of_others).sum(axis=1)
        scores[part] -= unit_log_likelihoods(modes.units, values, known, means).sum(axis=1)
    return scores


def _joined_by_rows(modes: Modes, rows: np.ndarray) -> np.ndarray:
    """A row's margin over another cluster is the difference of its log-likelihoods under them."""
    n_clusters = len(modes)
    each = np.arange(len(rows))
    scores = modes.log_odds(rows) - np.log(modes.shares)
    nearest = scores.argmax(axis=1)
    own = _left_out(modes, rows, nearest, scores[each, nearest])
    scores[each, nearest] = -np.inf
    second = scores.argmax(axis=1)
    margins = np.nan_to_num(own[:, None] - scores, posinf=0)

    counts = np.bincount(nearest, minlength=n_clusters)
    sums = np.array([margins[nearest == k].sum(axis=0) for k in range(n_clusters)])
    mean_margins = sums / counts.clip(1)[:, None]
    distances = abs(mean_margins[nearest, second] + mean_margins[second, nearest])
    at_border = np.zeros((n_clusters, n_clusters))
    np.add.at(at_border, (nearest, second), margins[each, second] < _BORDER * distances)
    smaller = np.minimum.outer(counts, counts)
    joined = at_border + at_border.T >= np.maximum(_AT_THE_BORDER * smaller, smaller.clip(1, 2))

    # One row among many cannot show an empty space.
    is_alone = (counts[nearest] == 1) & (len(rows) > _FEW_ROWS)
    joined[nearest[is_alone], second[is_alone]] = True
    return joined


def _bhattacharyya_distances(modes: Modes) -> np.ndarray:
    """(A(f_j) + A(f_k)) / 2 - A((f_j + f_k) / 2), for the cumulant function A and fields f."""
    fields = modes.units.fields_at(modes.means)
    halves = modes.units.cumulant(fields).sum(axis=1) / 2
    at_middles = [modes.units.cumulant((own + fields) / 2).sum(axis=1) for own in fields]
    return halves[:, None] + halves - np.array(at_middles)


def find_strata(modes: Modes, rows: np.ndarray) -> np.ndarray:
    """The stratum of each cluster."""
    joined = _joined_by_rows(modes, rows) | (_bhattacharyya_distances(modes) < _CROSSABLE)
    _, strata = connected_components(joined, directed=False)
    largest = modes.with_strata(strata).stratum_shares.max()
    return strata if largest < 1 - _NEGLIGIBLE else np.zeros_like(strata)
