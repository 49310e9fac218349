"""A machine of any connectivity, whose first units are visible.

p(s) = exp(-E(s)) / Z over bits s, with E(s) = -b's - s'Ws / 2 (Ackley, Hinton and Sejnowski 1985).
"""

from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from skbm._kernels.layout import GROUP
from skbm._kernels.sweeps import COLDEST_BETA
from skbm._models.affine import Affine
from skbm._models.graph import exact
from skbm._models.graph.graph import Graph
from skbm._models.graph.population import GraphPopulation
from skbm._models.interface import Marginals
from skbm._models.modes import Modes
from skbm._models.units.units import Units
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import SERIAL, Workers


class GraphModel:
    """Only its chains know of a ``temperature``, and only a model with a zero base may have one."""

    def __init__(
        self,
        graph: Graph,
        n_visible: int,
        base: np.ndarray,
        modes: Modes | None = None,
        temperature: float = 1.0,
    ) -> None:
        self.graph = graph
        self.base = base
        self.modes = modes
        self.n_visible = n_visible
        self.n_hidden = graph.n_units - n_visible
        self.coldness = min(1 / temperature, COLDEST_BETA / 2 / graph.scale, 1e300)
        self.sweep_cost = graph.group_cost / GROUP

    @cached_property
    def given_visible(self) -> exact.Conditional:
        return exact.Conditional(self.graph, np.arange(self.graph.n_units) >= self.n_visible)

    @cached_property
    def given_hidden(self) -> exact.Conditional:
        return exact.Conditional(self.graph, np.arange(self.graph.n_units) < self.n_visible)

    @cached_property
    def visible(self) -> Units:
        return Units.of_bits(self.n_visible)

    @property
    def n_lanes(self) -> int:
        return GROUP

    @property
    def melting_beta(self) -> float:
        graph = self.graph
        largest_field = graph.scale * (1 + len(graph.index) / max(graph.n_units, 1)) ** 0.5
        return 1 / max(self.coldness * largest_field, 2)

    @property
    def row_cost(self) -> float:
        return self.given_visible.row_cost

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None = None,
        clamp: np.ndarray | None = None,
        bases: np.ndarray | None = None,
    ) -> GraphPopulation:
        bases = self.base[None] if bases is None else bases
        return GraphPopulation(self.graph, n_chains, rng, states, clamp, bases, self.coldness)

    def hidden_fields(self, rows: np.ndarray) -> np.ndarray:
        n = self.n_visible
        values = np.hstack([rows, np.tile(expit(self.base[n:]), (len(rows), 1))])
        free = np.broadcast_to(np.arange(self.graph.n_units) >= n, values.shape)
        means = exact.mean_field(self.graph, values, free, max_passes=10)[1]
        return (self.graph.matrix[n:] @ means.T).T + self.graph.biases[n:]

    def visible_fields(self, rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        fields = np.hstack([rows, hidden]) @ self.graph.matrix + self.graph.biases
        return fields[:, : self.n_visible]

    def hidden_means(self, rows: Matrix) -> np.ndarray:
        return self.given_visible.infer(as_dense(rows))[1]

    def visible_means(self, hidden: np.ndarray) -> np.ndarray:
        return self.given_hidden.infer(hidden)[1]

    def log_weights(self, rows: Matrix) -> np.ndarray:
        return self.given_visible.infer(as_dense(rows))[0]

    @cached_property
    def _uncoupled_hidden(self) -> Affine | None:
        matrix = self.graph.matrix
        n = self.n_visible
        if matrix[n:, n:].nnz:
            return None
        return Affine(matrix[:n, n:].toarray(), self.graph.biases[n:])

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        bits = as_dense(rows)
        n = self.n_visible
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
        return exact.log_partition(self.graph, workers)

    def exact_marginals(self, rows: np.ndarray) -> Marginals:
        clamps = np.pad(rows.astype(float), ((0, 0), (0, self.n_hidden)), constant_values=np.nan)
        return exact.marginals(self.graph, clamps)

    def tilted(self, shifts: np.ndarray) -> Self:
        biases = self.graph.biases + np.pad(shifts, (0, self.n_hidden))
        return type(self)(Graph(self.graph.matrix, biases), self.n_visible, self.base, self.modes)

    def climb(self, rows: np.ndarray, imputed: np.ndarray) -> np.ndarray:
        states = np.hstack([imputed, self.hidden_fields(imputed) > 0])
        chains = self.population(len(rows), np.random.default_rng(0), states, rows)
        chains.sweep(np.full((10, 1), np.inf), SERIAL)
        return chains.states()[:, : self.n_visible]
