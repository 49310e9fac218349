"""Samples from chains that have shown that they mix.

A window of draws is judged by its autocorrelation time, which counts any disagreement between
chains. Each failed window doubles the sweeps between draws, and serves as burn-in for the next.
"""

import math

import numpy as np

from skbm._algorithms.ais import TRUSTED_STDERR
from skbm._algorithms.diagnostics import diagnose, diagnose_energies
from skbm._algorithms.partition import (
    EVEN_WEIGHTS,
    MAX_COST,
    MOST_WALKS,
    count_walks,
    longer_walks,
)
from skbm._algorithms.tempering import Ladders
from skbm._kernels.layout import GROUP, round_up
from skbm._models.interface import Model, Population
from skbm._utils.advice import MIX_FASTER, warn_unsure
from skbm._utils.threads import Workers, slices

BUDGET = 1e10  # rough cycles for one window of 32 chains: a few seconds
_COOLING = np.linspace(0, 1, 301)[:, None]  # slow enough to skip most shallow traps
_MOST_SWEEPS = 2**15  # in a window
_MOST_REST = 2000  # sweeps
_LONGEST_RUN = 4096  # sweeps, in which chains of digits forget their start
_UNEVEN = 0.3  # the error of log Z at which they need all of those
_MOST_STAYING = 0.2  # the share of chains that end in their first mode, beyond chance
_WINDOW = 64  # draws
_LONGEST_TIME = 3.0  # draws; a window then holds some 20 independent ones
_CELLS_WATCHED = 2**14  # chains times units: diagnosing them costs about as much as the sweeps
_ROWS_AT_ONCE = 256


def _slowest_time(energies: np.ndarray, bits: np.ndarray, groups: np.ndarray) -> float:
    sizes = np.append(diagnose(bits, groups).ess, diagnose_energies(energies, groups).ess)
    if len(groups) == 2 * groups[-1] + 2:  # one slow pair among many would vanish in the average
        apart = abs(bits[::2].mean(axis=1) - bits[1::2].mean(axis=1)).max(initial=0)
        if apart > 0.9:
            return _WINDOW
    return energies.size / sizes.min()


def _find_spacing(
    model: Model,
    ladders: Ladders,
    groups: np.ndarray,
    rng: np.random.Generator,
    workers: Workers,
    most_sweeps: int = _MOST_SWEEPS,
) -> tuple[int, float]:
    """The sweeps between draws in the last window, and its slowest autocorrelation time."""
    units = np.sort(rng.permutation(model.visible.n_units)[: _CELLS_WATCHED // len(groups)])
    affordable = BUDGET / (GROUP * model.sweep_cost * (2 * len(ladders.betas) - 1))
    thin = 1
    while True:
        window = []
        for _ in range(_WINDOW):
            ladders.advance(thin, rng, workers)
            watched = ladders.members[: len(groups), 0]
            energies = ladders.chains.log_weights(np.ones((1, 1)), workers)[0, watched]
            window.append((energies, ladders.states(len(groups))[:, units] > 0))
        energies, bits = (np.stack(draws, axis=1) for draws in zip(*window, strict=True))
        time = _slowest_time(energies, bits, groups)
        # A time near the window's length says only that the true one is longer.
        growth = 4 if time > _WINDOW / 4 else 2
        most = min(affordable, most_sweeps / len(ladders.betas)) // _WINDOW
        if time <= _LONGEST_TIME or 2 * thin > most:
            return thin, time
        thin = int(min(growth * thin, most))


def burn_in(
    model: Model, chains: Population, groups: np.ndarray, rng: np.random.Generator, workers: Workers
) -> tuple[Ladders, int] | None:
    """The chains, and the rounds between nearly independent draws; or None, with a warning.

    It watches a chain for each of ``groups``, and expects those of one group to agree.
    """
    ladders = Ladders.plain(chains)
    thin, time = _find_spacing(model, ladders, groups, rng, workers)
    if time > _LONGEST_TIME and GROUP * model.sweep_cost * 8000 < BUDGET:  # what tuning takes
        ladders = ladders.tuned(model.melting_beta, rng, workers)
        thin, time = _find_spacing(model, ladders, groups, rng, workers)
    if time <= 2 * _LONGEST_TIME:
        return ladders, math.ceil(2 * max(time, 1) * thin)
    method = "parallel tempering" if len(ladders.betas) > 1 else "Gibbs sampling"
    warn_unsure(
        f"The chains did not converge in {_WINDOW * thin:,} sweeps of {method}. Each sample comes "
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
    cooled, shifts = _cooled(model, n_chains, clamp, rng, workers), np.linspace(-5, 5, 8)
    odd = model.population(8, rng, clamp=clamp, bases=model.base + shifts[:, None])
    odd.rebase(np.arange(8))
    odd.sweep(np.append(0.0, np.ones(30))[:, None], workers)
    found, usual = (each.log_weights(np.ones((1, 1)), workers)[0] for each in (odd, cooled))
    deep = odd.states()[found > np.median(usual)]
    return model.population(n_chains, rng, np.vstack([deep, cooled.states()[len(deep) :]]), clamp)


def _sample_modes(
    model: Model, n_samples: int, clamp: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Draws the ends of walks from every mode by weight, and runs them on.

    Unless those chains cross between the modes, the walks lengthen until the shares are sure.
    """
    n_walks = count_walks(model)
    walks = next(longer_walks(model, clamp, n_walks, 1, rng, workers))[0]
    watched = walks.chains.take(np.linspace(0, n_walks - 1, 64).astype(int), rng)
    thin, time = _find_spacing(model, Ladders.plain(watched), np.zeros(64, int), rng, workers, 2**9)
    if time <= 2 * _LONGEST_TIME:  # then the start does not matter
        spacing, pool, stderr = math.ceil(3 * max(time, 1) * thin), walks, 0.0
    else:
        # Draws from one walk may stay alike, so there are about as many walks as samples.
        n_walks = int(np.clip(round_up(n_samples, GROUP), n_walks, MOST_WALKS))
        goal = max(EVEN_WEIGHTS / n_walks**0.5, min(n_samples**-0.5 / 2, TRUSTED_STDERR / 3))
        for pool, _, _ in longer_walks(model, clamp, n_walks, goal, rng, workers):
            if (stderr := pool.log_totals()[1][0]) <= goal:
                break
        # Uneven weights draw a few walks many times over, and only sweeps can part those copies.
        affordable = MAX_COST / 2 / model.sweep_cost / round_up(n_samples, GROUP)
        longest = _LONGEST_RUN * min(stderr / _UNEVEN, 1) ** 2 * (stderr > goal)
        spacing = max(int(min(affordable, longest)), _WINDOW)
    out, stays, modes = [], 0.0, model.modes
    assert modes is not None
    for part in slices(n_samples, 4096):
        chains = pool.chains.take(pool.pick(part.stop - part.start, rng)[0], rng)
        starts = modes.nearest(chains.states())
        chains.sweep(np.ones((spacing, 1)), workers)
        out.append(chains.states()[:, : model.visible.n_units])
        stays += ((modes.nearest(out[-1]) == starts) - modes.shares[starts]).sum() / n_samples
    if stderr > TRUSTED_STDERR and (stays > _MOST_STAYING or modes.strata.any()):
        warn_unsure("The samples may show the modes in the wrong proportions.", MIX_FASTER)
    return np.vstack(out)


def sample(
    model: Model, n_samples: int, clamp: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Visible states under one clamp. Neighbouring rows come from different chains."""
    if model.modes is not None and len(model.modes) > 1:
        return _sample_modes(model, n_samples, clamp, rng, workers)
    # So many chains that drawing the samples takes about as long as a window.
    n_chains = min(round_up(-(-n_samples // _WINDOW), GROUP), 4096)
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
        some, n_rows = clamps[part], part.stop - part.start
        states = _cooled(model, n_rows, some, rng, workers).states().repeat(2, axis=0)
        states[1::2] = 1 - states[1::2]
        chains = model.population(2 * n_rows, rng, states, some.repeat(2, axis=0))
        settled = burn_in(model, chains, np.arange(n_rows).repeat(2), rng, workers)
        if settled is None:
            out.append(_stand_ins(model, n_rows, some, rng, workers))
        else:
            out.append(settled[0].states()[::2, : model.visible.n_units])
    return np.vstack(out)
