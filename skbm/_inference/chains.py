"""Markov chains on a graph, and the choice of the kernel that sweeps them."""

from functools import partial

import numpy as np

from skbm._inference.graph import Graph
from skbm._inference.schedule import Schedule
from skbm._kernels import layout
from skbm._kernels.layout import GROUP
from skbm._kernels.sweeps import Sweeper
from skbm._utils.threads import Workers, per_task

_FLIP_RATE = 0.2  # typical of an anneal; it only steers the choice of kernel


def fastest_method(graph: Graph, n_chains: int) -> str:
    """Lanes cost the same for 1 chain as for 32; cached fields pay for each chain's flips."""
    n, chains = max(graph.n_units, 1), min(n_chains, GROUP)
    degree = len(graph.index) / n
    cycles_per_unit = {
        "lanes": graph.group_cost / n,
        "sparse": chains * (6 + _FLIP_RATE * (40 + 2.5 * degree)),
        "dense": chains * (3 + _FLIP_RATE * (40 + n / 7)) if degree > n / 8 else np.inf,
    }
    return min(cycles_per_unit, key=cycles_per_unit.__getitem__)


def record_slots(sweeps: np.ndarray, thin: int) -> np.ndarray:
    return np.where((sweeps + 1) % thin == 0, sweeps // thin, -1)


def _words(bits: np.ndarray, n_groups: int) -> np.ndarray:
    """Packs a row per chain, or one row that serves every chain."""
    words = layout.pack(bits)
    return words if len(bits) > 1 else np.repeat(words * np.uint32(2**GROUP - 1), n_groups, axis=0)


class Chains:
    """Bit-packed chains, each group of 32 with its own random stream.

    ``clamp`` (0, 1 or NaN) and ``initial`` (booleans) have a row per chain, or one for all.
    Units that neither sets start as fair coins.
    """

    def __init__(
        self,
        graph: Graph,
        n_chains: int,
        rng: np.random.Generator,
        *,
        clamp: np.ndarray | None = None,
        initial: np.ndarray | None = None,
        metropolis: bool = False,
        shuffled: bool = False,
    ) -> None:
        self.graph = graph
        self.n_chains = n_chains
        self.metropolis = metropolis
        self.shuffled = shuffled
        self.method = "lanes" if shuffled else fastest_method(graph, n_chains)
        n_groups = -(-n_chains // GROUP)
        self.streams = layout.new_streams(rng, n_groups)
        if initial is None:
            self.on = layout.random_words(rng, n_groups, graph.width)
        else:
            self.on = _words(initial, n_groups)
        if clamp is None:
            clamp = np.full((1, graph.n_units), np.nan)
        self.movable = _words(np.isnan(clamp), n_groups)
        self.on = self.on & self.movable | _words(clamp == 1, n_groups)

    def start_at_extremes(self) -> None:
        """All off and all on, for the first two chains: modes that random starts can miss."""
        self.on[0] = self.on[0] & ~(self.movable[0] & 1) | self.movable[0] & 2

    def states(self) -> np.ndarray:
        return layout.unpack(self.on, self.n_chains, self.graph.n_units)

    def energies(self, workers: Workers) -> np.ndarray:
        return self.graph.word_energies(self.on, workers)[: self.n_chains]

    def run(
        self,
        schedule: Schedule,
        workers: Workers,
        *,
        thin: int = 1,
        energies: np.ndarray | None = None,
        draws: np.ndarray | None = None,
    ) -> None:
        """Sweeps along ``schedule``, and records every ``thin``-th sweep in the arrays given."""
        sweeper = Sweeper(self.graph, self.method, self.metropolis, self.shuffled)

        def sweep(temperatures: np.ndarray, slots: np.ndarray, groups: slice) -> None:
            first = groups.start * GROUP
            sweeper.run(
                temperatures,
                self.n_chains - first,
                self.on[groups],
                self.movable[groups],
                self.streams[groups],
                slots,
                None if energies is None else energies[:, first:],
                None if draws is None else draws[:, groups],
            )

        cost = self.graph.group_cost
        # Cached fields are rebuilt in each task, at the price of one sweep in lanes.
        per_slice = per_task(cost if self.method == "lanes" else cost / 4, 2**16)
        for done in range(0, schedule.n_sweeps, per_slice):
            sweeps = np.arange(done, min(done + per_slice, schedule.n_sweeps))
            workers.map(
                partial(sweep, schedule.at(sweeps), record_slots(sweeps, thin)),
                workers.share(len(self.on), cost * len(sweeps)),
            )
            workers.report(len(sweeps), "sweep")

    def trace(self, schedule: Schedule, workers: Workers) -> np.ndarray:
        """Runs, and returns the (sweep, chain) energies."""
        energies = np.empty((schedule.n_sweeps, len(self.on) * GROUP))
        self.run(schedule, workers, energies=energies)
        energies += self.graph.offset
        return energies[:, : self.n_chains]
