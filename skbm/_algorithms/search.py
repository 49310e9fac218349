"""A search for the lowest energy, in rounds of annealing that grow longer.

Where two reads differ in many clusters, as on a lattice, merging them gains far more than a longer
anneal would. There the reads are kept, warmed a little and cooled again and again, and each takes
the better clusters. Elsewhere each round starts afresh, and good chains replace bad ones.
"""

import math
import time

import numpy as np

from skbm._algorithms.annealing import automatic_temperatures, cool
from skbm._kernels import layout
from skbm._kernels.merging import merge
from skbm._models.graph.graph import Graph
from skbm._models.graph.population import GraphPopulation
from skbm._models.graph.rounding import Rounded
from skbm._models.listing import all_log_weights
from skbm._utils.threads import Workers

_MOST_LISTED = 16  # units; listing their states takes a millisecond
_FIXED_COST = 4e9  # of a search with no time limit: a second or two
_FIXED_SWEEPS = 150, 30_000
_FIRST_SWEEPS = 150, 75  # on a sparse graph, where the round also tries merging; and on a dense one
_LOOKS = 50  # at the clock, in a search
_CYCLES_A_SECOND = 2e9
_MOST_FOR_MANY_CHAINS = 2**15  # units; a larger graph needs the sweeps more
_GROWTH = 3
_SWEEPS_TO_SELECT = 300  # between selections, so that copies drift apart
_REPLACED = 8  # one chain in so many, at each selection
_CYCLE_SWEEPS = 150
_CYCLE_STARTS = 0.45, 0.75  # how far into the schedule a cycle starts
_MERGES = 1.5  # standard deviations of the reads' energies that merging must gain, to be chosen
_CROSS = 0.02  # of the reads' distance from the best: a cycle that gains less has slowed down
_STALLS = 12
_PROGRESS_STEPS = 1000


class Budget:
    """The work left: seconds if there is a deadline, and else sweeps, so that seeds repeat."""

    def __init__(self, deadline: float, n_sweeps: int, workers: Workers) -> None:
        self.began = time.perf_counter()
        self.deadline = deadline
        self.n_sweeps = n_sweeps
        self.done = 0
        self._shown = 0
        self._workers = workers

    @property
    def used(self) -> float:
        if math.isinf(self.deadline):
            return self.done / self.n_sweeps
        return (time.perf_counter() - self.began) / max(self.deadline - self.began, 1e-9)

    def spend(self, n_sweeps: int) -> None:
        self.done += n_sweeps
        shown = int(_PROGRESS_STEPS * min(self.used, 1))
        self._workers.report(shown - self._shown, "step")
        self._shown = shown


class Search:
    def __init__(
        self,
        graph: Graph,
        deadline: float,
        target: float,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        self.graph = graph
        self.target = target
        self.rng = rng
        self.workers = workers
        began = time.perf_counter()
        n_bundles = 1 + (graph.n_units <= _MOST_FOR_MANY_CHAINS)
        self.n_chains = 2 * layout.GROUP * (n_bundles if math.isinf(deadline) else workers.count)
        self.is_sparse = len(graph.index) < 16 * graph.n_units
        self.rounded = Rounded(graph, self.n_chains, shares_noise=True)
        blank = np.full((1, graph.n_units), np.nan)
        temperatures = automatic_temperatures(graph, blank, 1000)
        self.log_betas = -np.log(temperatures[temperatures > 0])
        self.best = np.zeros((1, graph.n_units), np.int8)
        self.lowest = graph.offset
        # Settling the reads and handing them back takes about twice as long as this did.
        deadline -= 2 * (time.perf_counter() - began)
        self.budget = Budget(
            deadline, int(np.clip(_FIXED_COST / graph.group_cost, *_FIXED_SWEEPS)), workers
        )

    @property
    def over(self) -> bool:
        return self.lowest <= self.target or self.budget.used >= 1

    def _chains(self, states: np.ndarray | None) -> GraphPopulation:
        chains = GraphPopulation(self.graph, self.n_chains, self.rng, states)
        chains.metropolis = True
        return chains

    def _cool(self, chains: GraphPopulation, first: float, last: float, n_sweeps: int) -> None:
        """Runs the part of the schedule between two fractions of it."""
        places = np.linspace(first, last, n_sweeps) * (len(self.log_betas) - 1)
        betas = np.exp(np.interp(places, np.arange(len(self.log_betas)), self.log_betas))
        cool(chains, self.rounded, betas, self.workers)
        self.budget.spend(n_sweeps)

    def _merge(self, states: np.ndarray, offers: np.ndarray) -> None:
        arrays = self.graph.start, self.graph.index, self.graph.weights, self.graph.biases
        parts = self.workers.share(len(offers), 4 * self.graph.group_cost)
        if len(states) == 1:
            for part in parts:
                merge(*arrays, states, offers[part])
        else:
            self.workers.map(lambda part: merge(*arrays, states[part], offers[part]), parts)

    def _keep(self, states: np.ndarray, energies: np.ndarray, n_merged: int) -> None:
        order = np.argsort(energies, kind="stable")[:n_merged]
        offers = np.vstack([self.best, states[order]])
        self.best = offers[[int(energies.min() <= self.lowest)]]
        self._merge(self.best, offers)
        self.lowest = float(self.graph.energies(self.best)[0])

    def _settled(self, chains: GraphPopulation) -> tuple[np.ndarray, np.ndarray]:
        chains.sweep(np.full((3, 1), np.inf), self.workers)
        return chains.states(), chains.energies(self.workers)

    def _anneal(self, n_sweeps: int, share: float) -> tuple[np.ndarray, np.ndarray]:
        """A round of about so many sweeps, which ends within that share of the budget."""
        chains = self._chains(None)
        began = self.budget.used
        done = 0.0
        stage = int(np.clip(n_sweeps / 100, _SWEEPS_TO_SELECT, 10 * _SWEEPS_TO_SELECT))
        seconds = min((self.budget.deadline - self.budget.began) / _LOOKS, 1)
        count = 1 + min(
            stage, n_sweeps, int(max(seconds, 0) * _CYCLES_A_SECOND / self.graph.group_cost)
        )
        unselected = 0
        while done < 1:
            self._cool(chains, done, min(done + count / n_sweeps, 1), count)
            done = max(done + count / n_sweeps, (self.budget.used - began) / share)
            unselected += count
            if done < 1 and unselected >= stage:
                unselected = 0
                order = np.argsort(chains.energies(self.workers), kind="stable")
                order[-self.n_chains // _REPLACED :] = order[: self.n_chains // _REPLACED]
                chains = self._chains(chains.states(order))
        return self._settled(chains)

    def _cycle(self, states: np.ndarray, cost: float) -> np.ndarray:
        """Until the reads stop gaining, or no cycle of about that share of the budget fits."""
        level = math.inf
        stalls = 0
        while not self.over and stalls < _STALLS:
            began = self.budget.used
            if began + cost >= 1:
                break
            chains = self._chains(states)
            self._cool(chains, self.rng.uniform(*_CYCLE_STARTS), 1, _CYCLE_SWEEPS)
            self._merge(states, chains.states())
            energies = self.graph.energies(states)
            self._keep(states, energies, 4)
            gain = level - energies.mean()
            level = energies.mean()
            stalls = 0 if gain > 0 else stalls + 1
            # Crossing ends the variety that it feeds on, so it waits for warming to slow down.
            if gain < _CROSS * (level - self.lowest) or self.budget.used > 0.9:
                self._merge(states, self.rng.permutation(states))
                level = self.graph.energies(states).mean()
            self.budget.spend(_CYCLE_SWEEPS)
            cost = self.budget.used - began
        return states

    def run(self) -> np.ndarray:
        """The best state, and then those of the last round."""
        n_sweeps = _FIRST_SWEEPS[not self.is_sparse]
        merges = None
        with self.workers.progress("Minimizing", _PROGRESS_STEPS, "step"):
            while True:
                began = self.budget.used
                states, energies = self._anneal(n_sweeps, max(1 - began, 1e-9))
                each = (self.budget.used - began) / n_sweeps
                self._keep(states, energies, 8 if self.is_sparse and self.budget.used < 1.1 else 1)
                round_cost = self.budget.used - began
                if merges is None:
                    merges = energies.min() - self.lowest > _MERGES * energies.std()
                elif merges:
                    states = self._cycle(states, 2 * each * _CYCLE_SWEEPS)
                if self.over or (merges and self.budget.used + round_cost / 2 > 1):
                    return np.vstack([self.best, states])
                # The last round takes all that is left, since one long anneal beats several.
                left = (1 - self.budget.used) / max(each, 1e-12)
                if merges:
                    n_sweeps = int(np.clip(left / 20, _FIRST_SWEEPS[0], 1000))
                else:
                    n_sweeps = int(
                        _GROWTH * n_sweeps if left > 4 * _GROWTH * n_sweeps else max(left, 1)
                    )


def lowest_states(
    graph: Graph, deadline: float, target: float, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    if graph.n_units > _MOST_LISTED:
        return Search(graph, deadline, target, rng, workers).run()
    best = np.argsort(-all_log_weights(graph.matrix.toarray(), graph.biases))[: 2 * layout.GROUP]
    return np.int8(1) & best[:, None] >> np.arange(graph.n_units)[::-1]
