"""Markov chains on a graph, and the choice of the kernel that sweeps them."""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from skbm._kernels import layout, sums
from skbm._kernels.layout import GROUP
from skbm._kernels.sweeps import KERNELS
from skbm._models.graph.graph import Graph
from skbm._utils.threads import Workers, per_task, slices

FLIP_RATE = 0.2  # typical of an anneal; it only steers the choice of kernel
_SWEEPS_IN_HAND = 2**12  # whose energies an anneal keeps at once
SAMPLING_ERROR = 0.005  # in a unit's log-odds: about a thousandth of a probability


def kernel_cycles(graph: Graph, n_chains: int) -> dict[str, float]:
    """Cycles for a unit. Lanes cost the same for 1 chain as for 32; cached fields pay by flip."""
    n = max(graph.n_units, 1)
    chains = min(n_chains, GROUP)
    degree = len(graph.index) / n
    return {
        "lanes": graph.group_cost / n,
        "sparse": chains * (6 + FLIP_RATE * (40 + 2.5 * degree)),
        "dense": chains * (3 + FLIP_RATE * (40 + n / 7)) if degree > n / 8 else np.inf,
    }


def fastest_kernel(graph: Graph, n_chains: int) -> str:
    cycles = kernel_cycles(graph, n_chains)
    return min(cycles, key=cycles.__getitem__)


def accurate_kernel(graph: Graph, fastest: str, n_sweeps: int, allowed_error: float) -> str:
    """A cached field is rounded once more by every flip of a neighbour."""
    n_flips = FLIP_RATE * n_sweeps * len(graph.index) / max(graph.n_units, 1)
    if graph.rounding * math.sqrt(1 + n_flips) <= allowed_error:
        return fastest
    return "lanes" if graph.rounding <= allowed_error else "lanes64"


def _words(bits: np.ndarray, n_groups: int) -> np.ndarray:
    """Packs a row per chain, or one row that serves every chain."""
    words = layout.pack(bits)
    return words if len(bits) > 1 else np.repeat(words * np.uint32(2**GROUP - 1), n_groups, axis=0)


class SweepRecord(NamedTuple):
    """Where to write every ``thin``-th sweep. The arrays include the spare lanes."""

    thin: int = 1
    energies: np.ndarray | None = None  # (slot, lane), without the offset
    base_terms: np.ndarray | None = None
    words: np.ndarray | None = None  # (slot, group, unit)


class GraphPopulation:
    """Bit-packed chains, each group of 32 with its own random stream.

    ``states`` may have one row for all. Units that nothing sets start as fair coins. Every beta
    is multiplied by ``coldness``, which only chains without a base may use.
    """

    metropolis = shuffled = False
    allowed_error = SAMPLING_ERROR

    def __init__(
        self,
        graph: Graph,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None = None,
        clamp: np.ndarray | None = None,
        bases: np.ndarray | None = None,
        coldness: float = 1.0,
    ) -> None:
        self.graph = graph
        self.n_chains = n_chains
        self.coldness = coldness
        n_groups = math.ceil(n_chains / GROUP)
        self.streams = layout.new_streams(rng, n_groups)
        self.clamp = np.full((1 if clamp is None else len(clamp), graph.n_units), np.nan, "f4")
        if clamp is not None:
            self.clamp[:, : clamp.shape[1]] = clamp
        self.movable = _words(np.isnan(self.clamp), n_groups)
        if states is None:
            self.on = layout.random_words(rng, n_groups, graph.width)
        else:
            self.on = _words(states, n_groups)
        self.on = self.on & self.movable | _words(self.clamp == 1, n_groups)
        self.bases = bases if bases is not None and bases.any() else None
        self.rebase(np.zeros(n_chains, int))

    def rebase(self, base_of: np.ndarray) -> None:
        self.base_of = base_of
        self._lane_bases = None
        if self.bases is not None:
            lanes = np.zeros((len(self.on), self.graph.width, GROUP), np.float32)
            chosen = self.bases[np.resize(base_of, (len(lanes), GROUP))]
            lanes[:, : self.graph.n_units] = chosen.swapaxes(1, 2)
            self._lane_bases = lanes.reshape(len(lanes), -1)

    def reseed(self, rng: np.random.Generator, n_copies: int = 1) -> None:
        self.streams = np.tile(layout.new_streams(rng, len(self.on) // n_copies), (n_copies, 1))

    def take(self, chains: np.ndarray, rng: np.random.Generator) -> Self:
        clamp = self.clamp[chains] if len(self.clamp) > 1 else self.clamp
        taken = type(self)(
            self.graph, len(chains), rng, self.states(chains), clamp, self.bases, self.coldness
        )
        taken.rebase(self.base_of[chains])
        return taken

    def put(self, chains: np.ndarray, states: np.ndarray) -> None:
        every = self.states()
        every[chains] = states
        self.on[:] = layout.pack(every)

    def states(self, chains: np.ndarray | None = None) -> np.ndarray:
        chains = np.arange(self.n_chains) if chains is None else chains
        return layout.unpack(self.on, chains, self.graph.n_units)

    def energies(self, workers: Workers) -> np.ndarray:
        return self._terms(workers)[0]

    def _terms(self, workers: Workers) -> np.ndarray:
        return self.graph.word_terms(self.on, self._lane_bases, workers)[:, : self.n_chains]

    def log_weights(self, betas: np.ndarray, workers: Workers) -> np.ndarray:
        energies, base_terms = self._terms(workers)
        return (1 - betas) * base_terms - betas * (self.coldness * energies)

    def sweep(self, betas: np.ndarray, workers: Workers, record: SweepRecord | None = None) -> None:
        graph = self.graph
        thin, energies, base_terms, words = record or SweepRecord()

        def run(kernel: str, betas: np.ndarray, slots: np.ndarray | None, groups: slice) -> None:
            lanes = slice(groups.start * GROUP, None)
            graph.sweeper.run(
                KERNELS[kernel],
                graph.scaled_matrix if kernel == "dense" else None,
                self.metropolis,
                self.shuffled,
                betas[:, lanes] if betas.shape[1] > 1 else betas,
                self.n_chains - lanes.start,
                self.on[groups],
                self.movable[groups],
                None if self._lane_bases is None else self._lane_bases[groups],
                self.streams[groups],
                slots,
                None if energies is None else energies[:, lanes],
                None if base_terms is None else base_terms[:, lanes],
                None if words is None else words[:, groups],
            )

        # Cached fields are rebuilt in each task, at the price of one sweep in lanes.
        fastest = "sparse" if self.shuffled else fastest_kernel(graph, self.n_chains)
        cost = graph.group_cost * (8 if self.shuffled else 1 if fastest == "lanes" else 1 / 4)
        for part in slices(len(betas), per_task(cost, 2**16)):
            some = self.coldness * betas[part]
            slots = None
            if record:
                done = np.arange(part.start, part.stop) + 1
                slots = np.where(done % thin, -1, done // thin - 1)
            coldest = float(some.max(initial=1e-300, where=np.isfinite(some)))

            kernel = accurate_kernel(graph, fastest, len(some), self.allowed_error / coldest)
            tasks = workers.share(len(self.on), graph.group_cost * len(some))
            workers.map(partial(run, kernel, some, slots), tasks)
            workers.report(len(some), "sweep")

    def anneal(self, betas: np.ndarray, workers: Workers) -> np.ndarray:
        log_importance = np.zeros(self.n_chains)
        ends = np.array([[1.0], [0.0]])
        for part in slices(len(betas) - 1, _SWEEPS_IN_HAND):
            steps = np.diff(betas)[part]
            shape = (part.stop - part.start, len(self.on) * GROUP)
            energies = np.empty(shape)
            base_terms = np.empty(shape, np.float32)
            log_importance += steps[0] * np.subtract(*self.log_weights(ends, workers))
            self.sweep(betas[1:][part, None], workers, SweepRecord(1, energies, base_terms))
            slopes = self.coldness * (energies + self.graph.offset) + base_terms
            log_importance -= np.einsum("t,tc->c", steps[1:], slopes[:-1, : self.n_chains])
        return log_importance

    def average(self, n_sweeps: int, workers: Workers) -> np.ndarray:
        graph = self.graph
        shape = (self.graph.n_units, len(self.on) * GROUP)
        totals = np.zeros(shape)
        fields = np.empty(shape)
        for _ in range(n_sweeps):
            self.sweep(np.ones((1, 1)), workers)
            states = layout.unpack_columns(self.on, graph.n_units).astype(np.float64)
            fields[:] = graph.biases[:, None]
            sums.add_rows(states, None, graph.start, graph.index, graph.weights, fields)
            sums.sigmoid(self.coldness * fields, fields)
            totals += fields
        return totals.T[: self.n_chains] / n_sweeps
