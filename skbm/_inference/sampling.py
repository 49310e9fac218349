"""Samples from chains that have shown that they mix.

A window of draws is judged by its autocorrelation time, which counts any disagreement between
chains. Each failed window doubles the sweeps between draws, and serves as burn-in for the next.
"""

import math
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skbm._inference.chains import Chains
from skbm._inference.diagnostics import clamp_groups, diagnose, diagnose_energies
from skbm._inference.graph import Graph
from skbm._inference.schedule import Schedule
from skbm._inference.tempering import Walkers, tune_ladder
from skbm._inference.walkers import GraphWalkers
from skbm._kernels.layout import GROUP, round_up
from skbm._utils.threads import Workers

COOLING = np.linspace(0, 1, 301)  # the inverse temperatures that bring a chain to its start
BUDGET = 1e10  # rough cycles for one window of 32 chains: a few seconds
_MOST_SWEEPS = 2**15  # in a window
_MOST_REST = 2000  # sweeps
_WINDOW = 64  # draws
_LONGEST_TIME = 3.0  # draws; a window then holds some 20 independent ones
_CELLS_WATCHED = 2**14


def count_walkers(n_samples: int) -> int:
    """Enough that drawing the samples takes about as long as a window."""
    return min(round_up(-(-n_samples // _WINDOW), GROUP), 4096)


def _find_spacing(
    walkers: Walkers, groups: np.ndarray, units: np.ndarray, workers: Workers
) -> tuple[int, float]:
    """The sweeps between draws in the last window, and its slowest autocorrelation time."""
    n_levels = len(walkers.betas)
    affordable = BUDGET / (GROUP * walkers.sweep_cost * (2 * n_levels - 1))
    thin = 1
    while True:
        window = []
        for _ in range(_WINDOW):
            walkers.advance(thin, workers)
            window.append(walkers.observe(len(groups), units))
        energies, bits = (np.stack(draws, axis=1) for draws in zip(*window, strict=True))
        sizes = np.append(diagnose(bits, groups).ess, diagnose_energies(energies, groups).ess)
        time = energies.size / sizes.min()
        # A time near the window's length says only that the true one is longer.
        growth = 4 if time > _WINDOW / 4 else 2
        most = min(affordable, _MOST_SWEEPS) // _WINDOW
        if time <= _LONGEST_TIME or 2 * thin > most:
            return thin, time
        thin = int(min(growth * thin, most))


def settle(
    walkers: Walkers, known: np.ndarray | None, rng: np.random.Generator, workers: Workers
) -> int | None:
    """Burns in, and returns the sweeps between nearly independent draws; None if it gave up."""
    n_chains, n_units = walkers.states().shape
    groups = clamp_groups(known, min(n_chains, 64 if known is None or len(known) == 1 else 512))
    units = np.sort(rng.permutation(n_units)[: _CELLS_WATCHED // len(groups)])
    thin, time = _find_spacing(walkers, groups, units, workers)
    if time > _LONGEST_TIME and GROUP * walkers.sweep_cost * 8000 < BUDGET:
        tune_ladder(walkers, workers)
        thin, time = _find_spacing(walkers, groups, units, workers)
    if time <= 2 * _LONGEST_TIME:
        return math.ceil(2 * max(time, 1) * thin)
    method = "parallel tempering" if len(walkers.betas) > 1 else "Gibbs sampling"
    warnings.warn(
        f"The chains did not converge in {_WINDOW * thin:,} sweeps of {method}. Each sample comes "
        "from its own annealing run, so the modes may be in the wrong proportions. Raise the "
        "temperature, train with a larger alpha, or run longer with Network.run_chains.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return None


def resting(walkers: Walkers) -> np.ndarray:
    """Inverse temperatures of 1, for the cooled chains that stand in when ``settle`` gives up.

    Cooling leaves a chain in a broad mode, and it takes many sweeps to find the narrow ones.
    """
    return np.ones(int(np.clip(BUDGET / (GROUP * walkers.sweep_cost), 2, _MOST_REST)))


def harvest(walkers: Walkers, n_samples: int, spacing: int, workers: Workers) -> np.ndarray:
    """Neighbouring rows come from different chains."""
    first = walkers.states()
    out = np.empty((n_samples, first.shape[1]), first.dtype)
    for done in range(0, n_samples, len(first)):
        walkers.advance(spacing, workers)
        out[done : done + len(first)] = walkers.states()[: n_samples - done]
    return out


def sample_graph(
    graph: Graph,
    n_samples: int,
    clamp: np.ndarray | None,
    temperature: float,
    rng: np.random.Generator,
    workers: Workers,
) -> np.ndarray:
    def cooled(n_chains: int, clamp: np.ndarray | None) -> Chains:
        chains = Chains(graph, n_chains, rng, clamp=clamp)
        chains.run(Schedule.one_sweep_at_each(temperature / COOLING[1:]), workers)
        return chains

    # A clamp of its own needs two chains, or there is nothing to compare.
    paired = clamp is not None and len(clamp) > 1
    clamps = clamp.repeat(2, axis=0) if clamp is not None and paired else clamp
    chains = cooled(2 * n_samples if paired else count_walkers(n_samples), clamps)
    if not graph.padded_base.any():
        chains.start_at_extremes()
    walkers = GraphWalkers(chains, temperature)
    spacing = settle(walkers, clamps, rng, workers)
    if spacing is None:
        chains = cooled(n_samples, clamp)
        chains.run(Schedule.one_sweep_at_each(temperature / resting(walkers)), workers)
        return chains.states()
    return walkers.states()[::2].copy() if paired else harvest(walkers, n_samples, spacing, workers)
