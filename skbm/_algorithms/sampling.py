"""Samples from chains that have shown that they mix. A model with clusters has a ``Pool``."""

import math

import numpy as np

from skbm._algorithms.mixing import BUDGET, LONGEST_TIME, WINDOW, find_spacing
from skbm._algorithms.pool import Pools
from skbm._algorithms.tempering import Ladders
from skbm._kernels.layout import GROUP, round_up
from skbm._models.interface import Model, Population
from skbm._utils.advice import MIX_FASTER, warn_unsure
from skbm._utils.threads import Workers, slices

_COOLING = np.linspace(0, 1, 301)[:, None]  # slow enough to skip most shallow traps
_MOST_REST = 2000  # sweeps
_ROWS_AT_ONCE = 256


def burn_in(
    model: Model, chains: Population, groups: np.ndarray, rng: np.random.Generator, workers: Workers
) -> tuple[Ladders, int] | None:
    """The chains, and the rounds between nearly independent draws; or None, with a warning.

    It watches a chain for each of ``groups``, and expects those of one group to agree.
    """
    ladders = Ladders.plain(chains)
    thin, time = find_spacing(model, ladders, groups, rng, workers)
    if time > LONGEST_TIME and GROUP * model.sweep_cost * 8000 < BUDGET:  # what tuning takes
        ladders = ladders.tuned(model.melting_beta, rng, workers)
        thin, time = find_spacing(model, ladders, groups, rng, workers)
    if time <= 2 * LONGEST_TIME:
        return ladders, math.ceil(2 * max(time, 1) * thin)
    method = "parallel tempering" if len(ladders.betas) > 1 else "Gibbs sampling"
    warn_unsure(
        f"The chains did not converge in {WINDOW * thin:,} sweeps of {method}. Each sample comes "
        "from its own annealing run, so the modes may be in the wrong proportions.",
        "Raise the temperature, or run longer with run_chains."
        if model.modes is None
        else MIX_FASTER,
    )
    return None


def _cooled(
    model: Model, n_chains: int, clamp: np.ndarray, rng: np.random.Generator, workers: Workers
) -> Population:
    chains = model.population(n_chains, rng, clamp=clamp)
    chains.sweep(_COOLING, workers)
    return chains


def _stand_ins(
    model: Model, n_chains: int, clamp: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Cooling leaves a chain in a broad mode, and it takes many sweeps to find the narrow ones."""
    chains = _cooled(model, n_chains, clamp, rng, workers)
    n_sweeps = int(np.clip(BUDGET / (GROUP * model.sweep_cost), 2, _MOST_REST))
    chains.sweep(np.ones((n_sweeps, 1)), workers)
    return chains.states()[:, : model.visible.n_units]


def _dispersed(
    model: Model, n_chains: int, clamp: np.ndarray, rng: np.random.Generator, workers: Workers
) -> Population:
    """Cooling misses deep, narrow modes, which a quench from mostly off or on may fall into."""
    cooled = _cooled(model, n_chains, clamp, rng, workers)
    shifts = np.linspace(-5, 5, 8)
    odd = model.population(8, rng, clamp=clamp, bases=model.base + shifts[:, None])
    odd.rebase(np.arange(8))
    odd.sweep(np.append(0.0, np.ones(30))[:, None], workers)
    found, usual = (each.log_weights(np.ones((1, 1)), workers)[0] for each in (odd, cooled))
    deep = odd.states()[found > np.median(usual)]
    return model.population(n_chains, rng, np.vstack([deep, cooled.states()[len(deep) :]]), clamp)


def sample(
    model: Model,
    n_samples: int,
    clamp: np.ndarray,
    rng: np.random.Generator,
    workers: Workers,
    pools: Pools | None = None,
) -> np.ndarray:
    """Visible states under one clamp. Neighbouring rows come from different chains."""
    if model.modes is not None and len(model.modes) > 1:
        pools = pools or Pools(model, int(rng.integers(2**62)))
        return pools.under(clamp, workers).sample(n_samples, rng, workers)
    # So many chains that drawing the samples takes about as long as a window.
    n_chains = min(round_up(math.ceil(n_samples / WINDOW), GROUP), 4096)
    chains = _dispersed(model, n_chains, clamp, rng, workers)
    settled = burn_in(model, chains, np.zeros(min(n_chains, 64), int), rng, workers)
    if settled is None:
        return _stand_ins(model, n_samples, clamp, rng, workers)
    ladders, spacing = settled
    out = np.empty((n_samples, model.visible.n_units), ladders.states(1).dtype)
    for part in slices(n_samples, n_chains):
        ladders.advance(spacing, rng, workers)
        out[part] = ladders.states(part.stop - part.start)[:, : out.shape[1]]
    return out


def sample_each(
    model: Model, clamps: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """A sample for each clamp, from a cooled chain that agrees with one from its mirror image."""
    out = []
    for part in slices(len(clamps), _ROWS_AT_ONCE):
        some = clamps[part]
        n_rows = part.stop - part.start
        states = _cooled(model, n_rows, some, rng, workers).states().repeat(2, axis=0)
        states[1::2] = 1 - states[1::2]
        chains = model.population(2 * n_rows, rng, states, some.repeat(2, axis=0))
        settled = burn_in(model, chains, np.arange(n_rows).repeat(2), rng, workers)
        if settled is None:
            out.append(_stand_ins(model, n_rows, some, rng, workers))
        else:
            out.append(settled[0].states()[::2, : model.visible.n_units])
    return np.vstack(out)
