"""A machine of any connectivity, whose first units are visible."""

from functools import cached_property

import numpy as np

from skbm._inference.affine import Affine
from skbm._inference.ais import GraphPath
from skbm._inference.chains import Chains
from skbm._inference.conditional import Conditional, sum_over
from skbm._inference.exact import exact_log_partition
from skbm._inference.graph import Graph
from skbm._inference.machine import Marginals
from skbm._inference.sampling import COOLING, sample_graph
from skbm._inference.schedule import Schedule
from skbm._inference.units.layer import VisibleLayer
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import SERIAL, Workers


class GeneralMachine:
    """``base`` holds the log-odds of every unit being on, where annealing starts."""

    def __init__(self, graph: Graph, n_visible: int, base: np.ndarray) -> None:
        self.graph = graph
        self.n_visible = n_visible
        self.n_hidden = graph.n_units - n_visible
        self.base = base

    @cached_property
    def given_visible(self) -> Conditional:
        return Conditional(self.graph, np.arange(self.graph.n_units) >= self.n_visible)

    @cached_property
    def given_hidden(self) -> Conditional:
        return Conditional(self.graph, np.arange(self.graph.n_units) < self.n_visible)

    @cached_property
    def layer(self) -> VisibleLayer:
        return VisibleLayer.of_bits(self.n_visible)

    @property
    def gap_cost(self) -> float:
        return 3e6 + 300 * self.graph.group_cost + 256 * self.row_cost

    @property
    def row_cost(self) -> float:
        return self.given_visible.row_cost

    def hidden_means(self, rows: Matrix) -> np.ndarray:
        return self.given_visible.infer(as_dense(rows))[1]

    def visible_means(self, hidden: np.ndarray) -> np.ndarray:
        return self.given_hidden.infer(hidden)[1]

    def log_weights(self, rows: Matrix) -> np.ndarray:
        return self.given_visible.infer(as_dense(rows))[0]

    @cached_property
    def _uncoupled_hidden(self) -> Affine | None:
        matrix, n = self.graph.matrix, self.n_visible
        if matrix[n:, n:].nnz:
            return None
        return Affine(matrix[:n, n:].toarray(), self.graph.biases[n:])

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        bits, n = as_dense(rows), self.n_visible
        if self._uncoupled_hidden:
            fields = bits @ self.graph.matrix[:n, :n] + self.graph.biases[:n]
            gains = (1 - 2 * bits) * fields + self._uncoupled_hidden.flip_gains(bits)
        elif self.given_visible.states:
            flips = (abs(bits - (np.arange(n) == unit)) for unit in range(n))
            gains = np.transpose([self.log_weights(flipped) for flipped in flips])
            gains -= self.log_weights(bits)[:, None]
        else:
            raise ValueError(
                "pseudo_log_likelihood must sum the hidden units out, and too many of them are "
                "coupled. Use connectivity='lateral', fewer hidden units, or score."
            )
        return -np.logaddexp(0, gains).sum(axis=1)

    def exact_log_partition(self, workers: Workers) -> float | None:
        return exact_log_partition(self.graph, workers)

    def path(self) -> GraphPath:
        return GraphPath(self.graph, self.base)

    def sample(self, n_samples: int, rng: np.random.Generator, workers: Workers) -> np.ndarray:
        states = sample_graph(self.path().graph, n_samples, None, 1.0, rng, workers)
        return states[:, : self.n_visible]

    def _clamps(self, rows: np.ndarray) -> np.ndarray:
        return np.pad(rows, ((0, 0), (0, self.n_hidden)), constant_values=np.nan)

    def marginalise(self, rows: np.ndarray) -> Marginals:
        states, log_weights = self._clamps(rows).astype(np.float64), np.empty(len(rows))
        for position, state in enumerate(states):
            free = np.isnan(state)
            log_weights[position], state[free] = sum_over(self.graph.given(state), self.base[free])
        return Marginals(log_weights, states[:, : self.n_visible], states[:, self.n_visible :])

    def _anneal_gaps(
        self, rows: np.ndarray, temperatures: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        chains = Chains(self.graph, len(rows), rng, clamp=self._clamps(rows))
        chains.run(Schedule.one_sweep_at_each(temperatures), SERIAL)
        return chains.states()[:, : self.n_visible]

    def draw_gaps(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._anneal_gaps(rows, np.append(1 / COOLING[1:], np.ones(200)), rng)

    def cool_gaps(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._anneal_gaps(rows, np.append(np.geomspace(4, 0.2, 100), np.zeros(10)), rng)
