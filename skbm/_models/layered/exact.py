"""Exact sums over a restricted machine, by listing the states of one side."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from skbm._models.affine import Affine
from skbm._models.interface import Marginals
from skbm._models.listing import StateSum, is_affordable
from skbm._models.units.lateral import Lateral
from skbm._models.units.units import Units
from skbm._utils.threads import Workers, per_task, slices

_MAX_MIXED_TERMS = 2**28  # listed states times units, which NumPy sums in a few seconds
IMPOSSIBLE = -1e6  # as a field; infinity would give NaN beside a zero
MAX_TABLE = 2**22  # hidden states times visible units: a row then costs about as much as chains


def binary_log_partition(
    matrix: np.ndarray, listed: np.ndarray, summed: np.ndarray, workers: Workers
) -> float | None:
    """``matrix`` has a row for each of the ``listed`` biases. The smaller side is listed."""
    if len(summed) < len(listed):
        matrix, listed, summed = matrix.T, summed, listed
    n_listed = len(listed)
    if not is_affordable(n_listed, n_listed + len(summed)):
        return None
    states = StateSum(np.hstack([np.zeros((n_listed, n_listed)), matrix]), np.arange(n_listed))
    return states.log_total(np.concatenate([listed, summed]), workers)


def coupled_log_partition(
    lateral: Lateral, matrix: np.ndarray, visible: np.ndarray, hidden: np.ndarray, workers: Workers
) -> float | None:
    """The exact log Z of bits with direct edges, by listing the states of those bits."""
    n_listed = len(visible)
    if not is_affordable(n_listed, n_listed + len(hidden)):
        return None
    direct = (lateral.scores @ lateral.between @ lateral.scores.T).toarray()
    states = StateSum(np.hstack([direct, matrix]), np.arange(n_listed))
    return states.log_total(np.concatenate([visible + lateral.own, hidden]), workers)


def mixed_log_partition(
    visible: Units,
    down: Affine | None,
    hidden_bias: np.ndarray,
    log_weights: Callable[[np.ndarray], np.ndarray],
    workers: Workers,
    n_like_it: int,
) -> float | None:
    """``down`` is None if the columns are not independent given the hidden units.

    The limit on the work is shared by ``n_like_it`` such sums.
    """
    n_hidden = len(hidden_bias)
    most = _MAX_MIXED_TERMS / n_like_it
    blank = np.full((1, visible.n_units), np.nan)
    n_units = visible.n_units + n_hidden
    if int(visible.count_completions(blank)[0]) * n_units <= most / 16:
        return float(logsumexp(log_weights(visible.list_completions(blank))))
    if down is None or 2**n_hidden * n_units > most:
        return None

    def total(states: slice) -> float:
        hidden = np.arange(states.start, states.stop)[:, None] >> np.arange(n_hidden) & 1
        return logsumexp(visible.cumulant(down(hidden)).sum(1) + (hidden * hidden_bias).sum(1))

    parts = slices(2**n_hidden, per_task(100 * n_units, 2**n_hidden))
    return float(logsumexp(workers.map(total, parts)))


class HiddenTable:
    """Every hidden state, given which a row's missing values are independent."""

    def __init__(
        self, visible: Units, hidden: np.ndarray, fields: np.ndarray, log_priors: np.ndarray
    ) -> None:
        self.visible = visible
        terms = np.hstack([fields, visible.cumulant(fields)]).T
        self.log_weights = Affine(terms, log_priors)
        means = np.hstack([visible.mean(fields), hidden])
        self.means = Affine(means, np.zeros(means.shape[1]))

    def marginals(self, rows: np.ndarray) -> Marginals:
        terms = self.log_weights(
            np.hstack([np.nan_to_num(rows), self.visible.missing_columns(rows)])
        )
        peaks = terms.max(axis=1)
        terms -= peaks[:, None]
        # A state 40 nats down adds nothing in float64, and the product skips zeros.
        chances = np.exp(terms, out=np.zeros(terms.shape), where=terms > -40)
        totals = chances.sum(axis=1)
        log_weights = peaks + np.log(totals) - self.visible.energy(rows)
        return Marginals(log_weights, self.means(chances) / totals[:, None])
