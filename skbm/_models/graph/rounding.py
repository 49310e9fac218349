"""Anneals may sweep a graph in 8-bit or 16-bit integers; this chooses which, and runs them."""

import math
from functools import partial

import numpy as np

from skbm._kernels.coloured import ColouredGraph
from skbm._kernels.layout import GROUP
from skbm._kernels.rounded import NarrowGraph, field_reach, largest_rest
from skbm._models.graph.graph import Graph
from skbm._models.graph.population import FLIP_RATE, GraphPopulation, kernel_cycles
from skbm._utils.threads import Workers, per_task, slices

_FEWEST_UNITS = 64  # smaller graphs take no time anyway
_MOST_UNITS = 2**17  # a byte for each state would leave the cache, where bits still fit
_WARMEST_STEP = 1e-20  # beta times the step; beyond it float32 cannot hold the temperature


def suits_narrow_lanes(graph: Graph) -> bool:
    return _FEWEST_UNITS <= graph.n_units <= _MOST_UNITS and len(graph.index) > 0


def exact_step(graph: Graph, reach: float) -> tuple[float, float] | None:
    """A number of which every weight and bias is nearly a multiple, and the most that any is off.

    There is none unless it keeps fields of that ``reach`` within 16 bits.
    """
    step = reach
    while step and step * (2**15 - 1) >= reach:  # Euclid's algorithm, on all of them at once
        rest = max(largest_rest(each, step, 1e-9 * step) for each in (graph.weights, graph.biases))
        if rest <= 1e-9 * step:
            return step, rest
        step = rest
    return None


def cheapest_form(graph: Graph, n_chains: int, whole_bytes: bool) -> str | None:
    """None if float32 is faster."""
    n = graph.n_units
    chains = min(n_chains, GROUP)
    degree = len(graph.index) / n
    cycles = {
        None: min(kernel_cycles(graph, n_chains).values()),
        "lanes": (20 + 1.7 * degree) / (2 if whole_bytes and n_chains > GROUP else 1),
        "coloured": chains * (3 + FLIP_RATE * (6 + degree)) if degree <= n / 8 else np.inf,
        "dense": chains * (3 + FLIP_RATE * (30 + n / 24)) if degree > n / 8 else np.inf,
    }
    return min(cycles, key=cycles.__getitem__)


class Rounded:
    """``error`` is that of a field, whose terms' errors add up as random signs would.

    Chains that share their noise are faster, but not independent.
    """

    def __init__(self, graph: Graph, n_chains: int, shares_noise: bool = False) -> None:
        self.graph = graph
        self.kernel = None
        self.error = math.inf
        if not suits_narrow_lanes(graph):
            return
        reach = field_reach(graph.start, graph.weights, graph.biases)
        degree = np.diff(graph.start).max()
        finest = reach / max(2**15 - 2 - degree, 1)  # each rounding may add a half
        step, rest = exact_step(graph, reach) or (finest, finest / 2)
        in_bytes = step * (2**7 - 1) >= reach
        form = cheapest_form(graph, n_chains, in_bytes) if reach else None
        if form is None:
            return
        self.error = rest * math.sqrt(1 + degree)
        n_bits = 8 if in_bytes and form == "lanes" else 16
        self.kernel = NarrowGraph(graph.start, graph.index, n_bits, shares_noise)
        self.kernel.round(graph.weights, graph.biases, step, form == "dense")
        self.coloured = ColouredGraph(self.kernel) if form == "coloured" else None

    def serves(self, betas: np.ndarray, allowed_error: float) -> np.ndarray:
        if self.kernel is None:
            return np.zeros(len(betas), bool)
        with np.errstate(invalid="ignore", over="ignore"):
            steps = betas * self.kernel.step
            accurate = betas * self.error <= allowed_error
        return accurate & (steps > _WARMEST_STEP) & (steps < 1 / _WARMEST_STEP)

    def sweep(self, chains: GraphPopulation, betas: np.ndarray, workers: Workers) -> None:
        assert self.kernel is not None
        kernel = self.kernel
        clamped = not np.isnan(chains.clamp).all()

        def run(some: np.ndarray, groups: slice) -> None:
            n_chains = chains.n_chains - groups.start * GROUP
            on = chains.on[groups]
            movable = chains.movable[groups]
            streams = chains.streams[groups]
            if self.coloured:
                count = min(n_chains, GROUP)
                self.coloured.run(chains.metropolis, some, count, on[0], movable[0], streams[0])
            else:
                kernel.run(chains.metropolis, some, n_chains, on, movable, clamped, streams)

        cost = self.graph.group_cost / (2 if kernel.dense is None else 32)
        for part in slices(len(betas), per_task(cost, 2**16)):
            some = np.ascontiguousarray(betas[part])
            workers.map(partial(run, some), slices(len(chains.on), kernel.n_groups))
            workers.report(len(some), "sweep")
