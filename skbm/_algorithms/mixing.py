"""How many sweeps chains need to forget where they were.

A window of draws is judged by its autocorrelation time, which counts any disagreement between
chains. Each failed window doubles the sweeps between draws, and serves as burn-in for the next.
"""

import numpy as np

from skbm._algorithms.diagnostics import diagnose, diagnose_energies
from skbm._algorithms.tempering import Ladders
from skbm._kernels.layout import GROUP
from skbm._models.interface import Model, Population
from skbm._utils.threads import Workers

BUDGET = 1e10  # rough cycles for one window of 32 chains: a few seconds
WINDOW = 64  # draws
LONGEST_TIME = 3.0  # draws; a window then holds some 20 independent ones
_MOST_SWEEPS = 2**15  # in a window
_CELLS_WATCHED = 2**14  # chains times units: diagnosing them costs about as much as the sweeps
_FAINT_MEMORY = 0.1  # a correlation, of which twice the sweeps leave about the square


def _slowest_time(energies: np.ndarray, bits: np.ndarray, groups: np.ndarray) -> float:
    sizes = np.append(diagnose(bits, groups).ess, diagnose_energies(energies, groups).ess)
    if len(groups) == 2 * groups[-1] + 2:  # one slow pair among many would vanish in the average
        apart = abs(bits[::2].mean(axis=1) - bits[1::2].mean(axis=1)).max(initial=0)
        if apart > 0.9:
            return WINDOW
    return energies.size / sizes.min()


def find_spacing(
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
        for _ in range(WINDOW):
            ladders.advance(thin, rng, workers)
            watched = ladders.members[: len(groups), 0]
            energies = ladders.chains.log_weights(np.ones((1, 1)), workers)[0, watched]
            window.append((energies, ladders.states(len(groups))[:, units] > 0))
        energies, bits = (np.stack(draws, axis=1) for draws in zip(*window, strict=True))
        time = _slowest_time(energies, bits, groups)
        # A time near the window's length says only that the true one is longer.
        growth = 4 if time > WINDOW / 4 else 2
        most = min(affordable, most_sweeps / len(ladders.betas)) // WINDOW
        if time <= LONGEST_TIME or 2 * thin > most:
            return thin, time
        thin = int(min(growth * thin, most))


def memory(model: Model, before: np.ndarray, after: np.ndarray) -> float:
    """The correlation of some chains' two states: by their visible units, or by their clusters."""
    modes = model.modes
    assert modes is not None
    units = slice(model.visible.n_units)
    clusters = np.eye(len(modes))
    correlations = []
    for pair in (
        (before[:, units], after[:, units]),
        (clusters[modes.nearest(before)], clusters[modes.nearest(after)]),
    ):
        first, second = (values - values.mean(axis=0, dtype=np.float32) for values in pair)
        spread = np.sqrt((first**2).sum() * (second**2).sum())
        correlations.append((first * second).sum() / spread if spread else 0.0)
    return float(max(correlations))


def sweeps_to_forget(model: Model, chains: Population, most: float, workers: Workers) -> int | None:
    """The sweeps in which slow chains forget their start, or None if more than ``most``."""
    first = chains.states()
    done = 0
    total = 4 * WINDOW
    while 2 * total <= most:
        chains.sweep(np.ones((total - done, 1)), workers)
        if memory(model, first, chains.states()) < _FAINT_MEMORY:
            return 2 * total
        done = total
        total *= 2
    return None
