"""Missing values: summed over exactly where that is affordable, or else by AIS for each row.

p(known cells) = sum over the missing cells of exp(-F(v)) / Z. A row with few completions has them
listed. Otherwise the model may sum exactly over its hidden states, and failing that, annealed
chains run with the known cells clamped (Neal 2001).
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skbm._algorithms.ais import AnnealedChains, run_ais
from skbm._kernels.layout import GROUP, round_up
from skbm._models.interface import Marginals, Model
from skbm._models.units.categorical import Categorical
from skbm._utils.advice import MIX_FASTER, warn_unsure
from skbm._utils.threads import SERIAL, slices

MAX_COMPLETIONS = 256  # as cheap as the shortest run of AIS
MAX_ROW_COST = 1e9  # of a row's longest run: a third of a second
_FIRST_STEPS = 20
ROUGH_ROW_SWEEPS = 150  # about what ``rough_log_weights`` costs for a row
_ROUGH_RUN = 4, 8  # chains and steps
_SCORE_STDERR = 0.08  # nats
_MEAN_STDERR = 0.015
_IMPUTING_STDERR = 0.08  # enough to choose a value: it adds 2% to the squared error of a guess
_CLUSTERS_APART = 2  # standard deviations of a column that tells two even clusters apart
_TOLERATED = 4  # times those errors, before a warning
_POLISHES = 10, 60
_CELLS_IN_HAND = 2**21


class _Effort(NamedTuple):
    """The first run of AIS for a row, and the most runs, each twice as wide and as long."""

    n_chains: int
    n_steps: int
    n_runs: int


_SURE_EFFORT = _Effort(GROUP, _FIRST_STEPS, 6)
_IMPUTING_EFFORT = _Effort(4, 8, 3)
_SPLIT_EFFORT = _Effort(GROUP, _FIRST_STEPS, 3)


def row_cost(model: Model) -> float:
    return 4 * GROUP * _FIRST_STEPS * model.sweep_cost + MAX_COMPLETIONS * model.row_cost


class Completions:
    """Some rows' completions. Each row's choice among its own is a categorical variable."""

    def __init__(self, model: Model, rows: np.ndarray) -> None:
        self.rows = model.visible.list_completions(rows)
        self.log_weights = model.log_weights(self.rows)
        counts = model.visible.count_completions(rows)
        self.choice = Categorical(np.arange(len(rows)), np.arange(len(self.rows)), counts)

    def average(self, values: np.ndarray) -> np.ndarray:
        chances = self.choice.mean(self.log_weights)
        return np.add.reduceat(chances[:, None] * values, self.choice.starts)

    def best(self, noise: np.ndarray | float = 0.0) -> np.ndarray:
        return self.rows[self.choice.positions(self.log_weights + noise)]


def _split(
    model: Model, rows: np.ndarray
) -> tuple[Iterator[tuple[np.ndarray, Completions]], np.ndarray]:
    """Positions of rows with their completions, and those of the rows that have too many."""
    counts = model.visible.count_completions(rows)
    few = np.flatnonzero(counts <= MAX_COMPLETIONS)
    many = np.flatnonzero(counts > MAX_COMPLETIONS)
    parts = counts[few].cumsum() * len(model.base) // _CELLS_IN_HAND
    chosen = (few[parts == part] for part in np.unique(parts))
    return ((positions, Completions(model, rows[positions])) for positions in chosen), many


def _anneal_until_sure(
    model: Model,
    rows: np.ndarray,
    pending: np.ndarray,
    rng: np.random.Generator | None,
    use: Callable[[np.ndarray, AnnealedChains, int], np.ndarray],
    effort: _Effort = _SURE_EFFORT,
) -> None:
    """Doubles the chains and the steps of each pending row while ``use`` finds an error over 1.

    Without ``rng``, every row gets the same fixed random numbers.
    """
    n_chains = round_up(effort.n_chains, model.n_lanes)
    n_steps = effort.n_steps
    done = 0
    measured = np.zeros((len(rows), len(model.modes) if model.modes else 1))
    while len(pending):
        errors = np.empty(len(pending))
        for part in slices(len(pending), 1 + _CELLS_IN_HAND // 4 // (n_chains * len(model.base))):
            noise = rng or np.random.default_rng(n_chains)
            some = pending[part]
            guide = measured[some] if done else None
            annealed = run_ais(
                model,
                rows[some],
                n_chains,
                n_steps,
                noise,
                SERIAL,
                same_noise=not rng,
                measured=guide,
            )
            errors[part] = use(some, annealed, n_steps)
            measured[some] = annealed.mode_shares(model)[0]
        done += 1
        pending = pending[~(errors <= 1)]
        n_chains = 2 * n_chains
        n_steps = 2 * n_steps
        cost = 2 * n_chains * n_steps * model.sweep_cost
        if done == effort.n_runs or (cost > MAX_ROW_COST and done > 1):
            if not (errors <= _TOLERATED).all():
                warn_unsure(
                    "The Markov chains that sum over some rows' missing values did not settle, so "
                    "a score may be off by some tenths of a nat, or a probability by a tenth.",
                    MIX_FASTER,
                )
            return


def _between_strata(model: Model, rows: np.ndarray) -> np.ndarray:
    """Whether each row's known cells leave its stratum in doubt."""
    if model.modes is None or not model.modes.strata.any():
        return np.zeros(len(rows), bool)
    strata = model.modes.strata
    chances = softmax(model.modes.log_odds(rows), axis=1) @ np.eye(strata.max() + 1)[strata]
    return chances.max(axis=1) < 1 - _IMPUTING_STDERR


def _marginals(
    model: Model, rows: np.ndarray, units: slice | None, rough: bool = False
) -> Marginals:
    """Chains run until the means of ``units`` are sure, or if that is None, the log weights."""
    stderr = _IMPUTING_STDERR if rough else _MEAN_STDERR
    out = Marginals(np.empty(len(rows)), np.zeros((len(rows), len(model.base))))
    listed, many = _split(model, rows)
    for positions, completions in listed:
        out.log_weights[positions] = completions.choice.cumulant(completions.log_weights)
        if units is not None:
            states = np.hstack([completions.rows, model.hidden_means(completions.rows)])
            out.means[positions] = completions.average(states)
    if len(many):
        out.log_weights[many], out.means[many] = model.exact_marginals(rows[many])
    # A Gaussian unit's mean is in standard deviations, of which a bit has at most a half.
    scales = np.ones(len(model.base))
    scales[model.visible.gaussian.units] = 2
    known = np.pad(~np.isnan(rows), ((0, 0), (0, model.n_hidden)))
    # Only importance weights can share a row between strata, and a few chains cannot measure them.
    split = _between_strata(model, rows) & rough

    def use(positions: np.ndarray, annealed: AnnealedChains, n_steps: int) -> np.ndarray:
        out.log_weights[positions], errors = annealed.log_totals()
        if units is None:
            return errors / _SCORE_STDERR
        out.means[positions], spreads = annealed.means(
            annealed.chains.average(n_steps * (1 + 2 * rough), SERIAL)
        )
        worst = (spreads / scales * ~known[positions])[:, units].max(axis=1, initial=0)
        if rough and split[positions].any():
            # A number moves with its cluster by standard deviations, though no one level does.
            doubts = annealed.mode_shares(model)[1].max(axis=1)
            worst = np.maximum(worst, _CLUSTERS_APART * doubts * split[positions])
        return np.maximum(worst / stderr, errors / _SCORE_STDERR / _TOLERATED / (1 + rough))

    pending = np.isnan(out.log_weights)
    usual = _IMPUTING_EFFORT if rough else _SURE_EFFORT
    for some, effort in (split, _SPLIT_EFFORT), (~split, usual):
        _anneal_until_sure(model, rows, np.flatnonzero(pending & some), None, use, effort)
    out.means[known] = rows[~np.isnan(rows)]
    return out


def log_weights(model: Model, rows: np.ndarray) -> np.ndarray:
    """log p(known cells) + log Z"""
    return _marginals(model, rows, None).log_weights


def rough_log_weights(model: Model, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Quick estimates from a few short chains. They err low, and serve to compare models."""
    out = np.empty(len(rows))
    incomplete = np.isnan(rows).any(axis=1)
    if not incomplete.all():
        out[~incomplete] = model.log_weights(rows[~incomplete])
    if incomplete.any():
        out[incomplete] = run_ais(model, rows[incomplete], *_ROUGH_RUN, rng, SERIAL).log_totals()[0]
    return out


def rough_cost(model: Model) -> float:
    return 3 * math.prod(_ROUGH_RUN) * model.sweep_cost


def visible_means(model: Model, rows: np.ndarray) -> np.ndarray:
    units = slice(model.visible.n_units)
    return _marginals(model, rows, units).means[:, units]


def means_to_impute(model: Model, rows: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    units = slice(model.visible.n_units)
    return _marginals(model, rows, units, rough=True).means[:, units]


def hidden_means(model: Model, rows: np.ndarray) -> np.ndarray:
    units = slice(model.visible.n_units, None)
    return _marginals(model, rows, units).means[:, units]


def draw(model: Model, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    out = np.empty(rows.shape)
    listed, many = _split(model, rows)
    for positions, completions in listed:
        out[positions] = completions.best(rng.gumbel(size=len(completions.rows)))

    def use(positions: np.ndarray, annealed: AnnealedChains, n_steps: int) -> np.ndarray:
        # Choosing among few chains leaves a small bias, which further sweeps wear away.
        chosen = annealed.chains.take(annealed.pick(1, rng)[:, 0], rng)
        chosen.sweep(np.ones((5 * n_steps, 1)), SERIAL)
        out[positions] = chosen.states()[:, : rows.shape[1]]
        return annealed.log_totals()[1] / _SCORE_STDERR / 2

    _anneal_until_sure(model, rows, many, rng, use)
    return np.where(np.isnan(rows), out, rows)


def likeliest(model: Model, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The likeliest completion, or the best local optimum near the ends of some annealed chains."""
    out = np.empty(rows.shape)
    listed, many = _split(model, rows)
    for positions, completions in listed:
        out[positions] = completions.best()
    for part in slices(len(many), 1 + _CELLS_IN_HAND // (GROUP * len(model.base))):
        hard = rows[many[part]]
        ends = run_ais(model, hard, GROUP, 2 * _FIRST_STEPS, rng, SERIAL).chains.states()
        copies = hard.repeat(GROUP, axis=0)
        offers = model.climb(copies, np.where(np.isnan(copies), ends[:, : rows.shape[1]], copies))
        best = model.log_weights(offers).reshape(-1, GROUP).argmax(axis=1)
        out[many[part]] = _polish(model, hard, offers[best + GROUP * np.arange(len(hard))], rng)
    return out


def _polish(
    model: Model, rows: np.ndarray, imputed: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Climbing moves the hidden units in turn. This refits a few values at a time, exactly."""
    visible = model.visible
    discrete = visible.missing_columns(rows) & np.isfinite(visible.counts)
    widths = np.where(discrete, np.log2(visible.counts), 0)
    most = max(5, widths.max())
    waits = rng.random(discrete.shape)
    for _ in range(int(np.clip(2 * widths.sum(axis=1).max() / most, *_POLISHES))):
        order = np.where(discrete, -waits, 2).argsort(axis=1)
        bits = np.take_along_axis(widths, order, axis=1)
        reopened = np.zeros_like(discrete)
        np.put_along_axis(reopened, order, (bits > 0) & (bits.cumsum(axis=1) <= most), axis=1)
        waits = np.where(reopened, rng.random(discrete.shape), waits + 0.5)
        holed = np.where(reopened.repeat(visible.sizes, axis=1), np.nan, imputed)
        imputed = Completions(model, holed).best()
    return imputed
