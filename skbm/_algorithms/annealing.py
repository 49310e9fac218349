"""Simulated annealing, and a schedule that suits any scale of weights.

Each sweep draws from exp(-E / T) while T falls (Kirkpatrick, Gelatt and Vecchi 1983).
"""

from itertools import pairwise

import numpy as np

from skbm._algorithms.schedule import Schedule
from skbm._kernels import layout
from skbm._models.graph.graph import Graph
from skbm._models.graph.population import GraphPopulation, SweepRecord
from skbm._models.graph.rounding import Rounded
from skbm._utils.threads import SERIAL, Workers

_FROZEN = 18  # a cost of so many temperatures is never paid
_MOST_STAGES = 1000
_ALLOWED_ERROR = 0.1  # in a unit's log-odds: a search, unlike a sample, need not be exact


def _flip_costs(graph: Graph, clamp: np.ndarray) -> np.ndarray:
    """The sorted costs of single flips out of some local minima, which show every scale."""
    n_chains = int(np.clip(2048 // max(graph.n_units, 1), 1, layout.GROUP))
    chains = GraphPopulation(graph, n_chains, np.random.default_rng(0), clamp=clamp[:1])
    chains.allowed_error = _ALLOWED_ERROR
    sizes = abs(graph.weights[graph.weights != 0])
    if len(sizes) and sizes.max() > 1000 * (
        least := np.quantile(sizes[:: 1 + len(sizes) // 4096], 0.01)
    ):
        # A quench would leave a penalty unmet, beside which every flip is dear.
        chains.sweep(np.geomspace(0.3 / sizes.max(), 100 / least, 60)[:, None], SERIAL)
    chains.sweep(np.full((4, 1), np.inf), SERIAL)
    states = chains.states().T
    free = np.isnan(clamp[0])
    costs = abs(graph.matrix @ states + graph.biases[:, None])[free]
    ties = 2**-44 * (abs(graph.matrix) @ np.ones(graph.n_units) + abs(graph.biases))[free, None]
    return np.sort(costs[costs > ties])


def automatic_temperatures(graph: Graph, clamp: np.ndarray, count: int) -> np.ndarray:
    """Temperatures that fall from where stiff units move freely to where loose ones freeze.

    That main range cools linearly if it is narrow, and geometrically if it is wide. A few costs
    outside it get a little time, and a temperature near no cost gets none.
    """
    costs = _flip_costs(graph, clamp)
    costs = costs if len(costs) else np.array([5 * graph.scale])
    hot, cold = np.log(costs[[int(0.9 * len(costs)), int(0.1 * len(costs))]] / [5, _FROZEN])
    grid = np.linspace(np.log(costs[-1] / 2), np.log(costs[0] / _FROZEN), 1000)
    moving = np.diff(np.searchsorted(costs, np.exp(grid)[:, None] * [1.99, 1.01 * _FROZEN]))[
        :, 0
    ] / len(costs)
    power = min(1, (3 / (hot - cold)) ** 2)
    breadth = min(1, ((hot - cold) / 10) ** 2)
    main = np.exp(power * (grid - hot).clip(max=0)) * (moving > 0)
    outside = (
        breadth
        * np.sqrt(moving / moving.max())
        * np.where(grid > hot, breadth, main.clip(main[grid >= cold][-1]))
    )
    spent = np.where((cold <= grid) & (grid <= hot), main, outside).cumsum()
    return np.exp(grid[np.searchsorted(spent, spent[-1] * np.linspace(1, 1e-9, count)[::-1])])


def automatic_schedule(graph: Graph, clamp: np.ndarray, n_sweeps: int) -> Schedule:
    """A schedule through the automatic temperatures, which ends with a few sweeps at zero."""
    n_warm = n_sweeps - min(n_sweeps // 10, 4) - 1
    n_stages = min(n_warm, _MOST_STAGES)
    ends = [stage * n_warm // n_stages for stage in range(1, n_stages + 1)]
    temperatures = automatic_temperatures(graph, clamp, n_stages)
    return Schedule(np.append(temperatures, 0), np.array([*ends, n_sweeps]))


def cool(
    chains: GraphPopulation,
    rounded: Rounded,
    betas: np.ndarray,
    workers: Workers,
    trace: np.ndarray | None = None,
) -> None:
    """Sweeps in narrow integers wherever those are accurate. ``trace`` is as in ``SweepRecord``."""
    narrow = rounded.serves(betas, _ALLOWED_ERROR) & (not chains.shuffled)
    chains.allowed_error = _ALLOWED_ERROR
    for first, last in pairwise([0, *np.flatnonzero(np.diff(narrow)) + 1, len(betas)]):
        if not narrow[first]:
            record = None if trace is None else SweepRecord(energies=trace[first:])
            chains.sweep(betas[first:last, None], workers, record)
        elif trace is None:
            rounded.sweep(chains, betas[first:last], workers)
        else:
            for sweep in range(first, last):
                rounded.sweep(chains, betas[sweep, None], workers)
                trace[sweep, : chains.n_chains] = chains.energies(workers) - chains.graph.offset


def anneal(
    chains: GraphPopulation,
    schedule: Schedule,
    trace: bool,
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray | None]:
    """The final energies, and if asked for, the (read, sweep) energies on the way."""
    rounded = Rounded(chains.graph, chains.n_chains)
    done = 0
    lanes = np.zeros((schedule.n_sweeps if trace else 0, len(chains.on) * layout.GROUP))
    with workers.progress("Annealing", schedule.n_sweeps, "sweep"):
        for betas in schedule.betas():
            cool(chains, rounded, betas[:, 0], workers, lanes[done:] if trace else None)
            done += len(betas)
    energies = chains.energies(workers)
    if not trace:
        return energies, None
    lanes += chains.graph.offset
    lanes[-1:, : len(energies)] = energies
    return energies, lanes.T[: len(energies)]
