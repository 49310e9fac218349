"""Annealed importance sampling (Neal 2001).

Chains walk from independent units (beta = 0) to the model (beta = 1). The mean of their importance
weights estimates Z without bias, and with some cells clamped, the sum over the others.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from skbm._models.interface import Model, Population
from skbm._utils.threads import Workers

TRUSTED_STDERR = 0.3  # of a logarithm. Past it a few walks hold all the weight, and hide the error.
_SUREST_BASE = 12  # log-odds. A surer unit would hardly ever show its other value.


def _path(model: Model, n_steps: int) -> np.ndarray:
    """Even steps, after geometric ones if some weights already bind within the first of them."""
    n_octaves = max(0, int(-np.log2(model.melting_beta * n_steps)))
    start = np.geomspace(2.0**-n_octaves, 1, min(8 * n_octaves, n_steps), endpoint=False) / n_steps
    return np.concatenate([[0], start, np.linspace(0, 1, n_steps + 1)[1:]])


def _bases(model: Model, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's base, and its log Z. The hidden units already see the row's known cells."""
    visible, gaps = model.visible, np.isnan(rows)
    fields, hidden = np.split(model.base, [visible.n_units])
    hidden = np.tile(hidden, (len(rows), 1))
    if model.n_hidden and not gaps.all():
        seen = model.hidden_fields(np.where(gaps, visible.mean(fields), rows))
        hidden = np.where(gaps.all(axis=1)[:, None], hidden, seen.clip(-_SUREST_BASE, _SUREST_BASE))
    log_z = (visible.cumulant(fields) * visible.gaps(rows)).sum(axis=1) - visible.energy(rows)
    return np.hstack([fields * gaps, hidden]), log_z + np.logaddexp(0, hidden).sum(axis=1)


class Walks(NamedTuple):
    chains: Population  # those of the first row, then those of the second, and so on
    log_importance: np.ndarray  # (row, chain)

    @property
    def shares(self) -> np.ndarray:
        return softmax(self.log_importance, axis=1)

    def log_totals(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's estimate and its error: the delta method's, or else the weights' spread."""
        n = self.log_importance.shape[1]
        errors = np.sqrt(n) * self.shares.std(axis=1, ddof=1)
        spreads = self.log_importance.std(axis=1) / 4  # the delta method's error cannot pass 1
        errors = np.where(errors > TRUSTED_STDERR, np.maximum(errors, spreads), errors)
        return logsumexp(self.log_importance, axis=1) - np.log(n), errors

    def means(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weighted mean of its chains' values, and its error."""
        shares = self.shares
        values = values.reshape(*shares.shape, -1)
        means = np.einsum("rc,rcu->ru", shares, values)
        return means, np.sqrt(np.einsum("rc,rcu->ru", shares**2, (values - means[:, None]) ** 2))

    def pick(self, n_picks: int, rng: np.random.Generator) -> np.ndarray:
        """(row, pick) chains, drawn by weight."""
        n_rows, n_chains = self.log_importance.shape
        edges = (self.shares.cumsum(axis=1) + np.arange(n_rows)[:, None]).ravel()
        firsts = np.arange(n_rows)[:, None]
        picks = np.searchsorted(edges, firsts + rng.random((n_rows, n_picks)))
        return picks.clip(firsts * n_chains, (firsts + 1) * n_chains - 1)


def blank_row(model: Model) -> np.ndarray:
    return np.full((1, model.visible.n_units), np.nan)


def walk(
    model: Model,
    rows: np.ndarray,
    n_chains: int,
    n_steps: int,
    rng: np.random.Generator,
    workers: Workers,
    same_noise: bool = False,
) -> Walks:
    """With ``same_noise`` every row gets the same random numbers, so it alone sets its result."""
    bases, log_z = _bases(model, rows)
    clamp = None if np.isnan(rows).all() else rows.repeat(n_chains if len(rows) > 1 else 1, axis=0)
    chains = model.population(len(rows) * n_chains, rng.spawn(1)[0], clamp=clamp, bases=bases)
    chains.reseed(rng, len(rows) if same_noise else 1)
    chains.rebase(np.arange(len(rows)).repeat(n_chains))
    chains.sweep(np.zeros((1, 1)), workers)
    gains = chains.anneal(_path(model, n_steps), workers)
    return Walks(chains, log_z[:, None] + gains.reshape(len(rows), n_chains))


def walk_back(model: Model, chains: Population, n_steps: int, workers: Workers) -> Walks:
    """From samples of the model to its base. The weights estimate 1 / Z."""
    gains = chains.anneal(_path(model, n_steps)[::-1], workers)
    return Walks(chains, gains[None] - _bases(model, blank_row(model))[1])
