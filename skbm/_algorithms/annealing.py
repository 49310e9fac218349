"""Simulated annealing, and a schedule that suits any scale of weights."""

from itertools import pairwise

import numpy as np
from scipy.special import expit

from skbm._algorithms.schedule import Schedule
from skbm._kernels import layout
from skbm._models.graph.graph import Graph
from skbm._models.graph.population import GraphPopulation, Record
from skbm._models.graph.rounding import Rounded
from skbm._utils.threads import SERIAL, Workers

_MOST_STAGES = 1000
_ALLOWED_ERROR = 0.1  # in a unit's log-odds: a search, unlike a sample, need not be exact


def temperature_range(graph: Graph, clamp: np.ndarray) -> tuple[float, float]:
    """From where the stiff units of a local minimum move freely, to where the loose ones freeze.

    Quantiles of the cost of a flip scale with the weights, and ignore a few odd ones.
    """
    n_chains = int(np.clip(2048 // max(graph.n_units, 1), 1, layout.GROUP))
    chains = GraphPopulation(graph, n_chains, np.random.default_rng(0), clamp=clamp[:1])
    chains.sweep(np.full((4, 1), np.inf), SERIAL)
    fields = graph.matrix @ chains.states().T + graph.biases[:, None]
    costs = abs(fields[np.isnan(clamp[0])]).ravel()
    if not costs.any():
        return graph.scale, graph.scale / 10
    # A cost that is negligible beside the others is a tie.
    costs = costs[costs > 1e-6 * np.quantile(costs[costs > 0], 0.9)]
    loose, stiff = np.quantile(costs, [0.1, 0.9])
    return stiff / 5, loose / 18


def automatic_schedule(graph: Graph, clamp: np.ndarray, n_sweeps: int) -> Schedule:
    """Cools linearly over a narrow range and geometrically over a wide one, and ends at zero."""
    n_warm = n_sweeps - min(n_sweeps // 10, 4) - 1
    n_stages = min(n_warm, _MOST_STAGES)
    hot, cold = temperature_range(graph, clamp)
    power = min(1, (3 / np.log(hot / cold)) ** 2)
    temperatures = hot * np.linspace(1, (cold / hot) ** power, n_stages) ** (1 / power)
    ends = [stage * n_warm // n_stages for stage in range(1, n_stages + 1)]
    return Schedule(np.append(temperatures, 0), np.array([*ends, n_sweeps]))


def _redraw_isolated(chains: GraphPopulation, schedule: Schedule, rng: np.random.Generator) -> None:
    """Metropolis flips a unit with no edges and little bias on every sweep, which never mixes."""
    graph = chains.graph
    units = np.flatnonzero(np.diff(graph.start) == 0)
    visited = schedule.temperatures[np.diff(schedule.ends, prepend=0) > 0]
    if len(units) and visited.any():
        with np.errstate(all="ignore"):
            chances = expit(np.nan_to_num(graph.biases[units] / visited[-1]))
        drawn = layout.pack(rng.random((chains.n_chains, len(units))) < chances)[:, : len(units)]
        chains.on[:, units] ^= (chains.on[:, units] ^ drawn) & chains.movable[:, units]


def cool(
    chains: GraphPopulation,
    rounded: Rounded,
    betas: np.ndarray,
    workers: Workers,
    trace: np.ndarray | None = None,
) -> None:
    """Sweeps in narrow integers wherever those are accurate. ``trace`` is as in ``Record``."""
    narrow = rounded.serves(betas, _ALLOWED_ERROR) & (not chains.shuffled)
    chains.allowed_error = _ALLOWED_ERROR
    for first, last in pairwise([0, *np.flatnonzero(np.diff(narrow)) + 1, len(betas)]):
        if not narrow[first]:
            record = None if trace is None else Record(energies=trace[first:])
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
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray | None]:
    """The final energies, and if asked for, the (read, sweep) energies on the way."""
    rounded, done = Rounded(chains.graph, chains.n_chains), 0
    lanes = np.zeros((schedule.n_sweeps if trace else 0, len(chains.on) * layout.GROUP))
    with workers.progress("Annealing", schedule.n_sweeps, "sweep"):
        for betas in schedule.betas():
            cool(chains, rounded, betas[:, 0], workers, lanes[done:] if trace else None)
            done += len(betas)
    if chains.metropolis:
        _redraw_isolated(chains, schedule, rng)
    energies = chains.energies(workers)
    if not trace:
        return energies, None
    lanes += chains.graph.offset
    lanes[-1:, : len(energies)] = energies
    return energies, lanes.T[: len(energies)]
