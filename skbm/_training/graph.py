"""Trains a machine of any connectivity."""

import numpy as np
from scipy.special import expit, logit

from skbm._algorithms.schedule import Schedule
from skbm._kernels import gradient as kernels
from skbm._kernels import layout
from skbm._models.graph import statistics
from skbm._models.graph.edges import Edges
from skbm._models.graph.exact_statistics import exact_gradient
from skbm._models.graph.graph import Graph
from skbm._models.graph.model import GraphModel
from skbm._models.graph.population import GraphPopulation
from skbm._models.graph.statistics import Batch, Gradient
from skbm._models.units.units import Units
from skbm._training.learner import State
from skbm._training.settings import MEAN_UPDATE, Settings
from skbm._training.table import Block
from skbm._utils.threads import SERIAL, Workers

# About as long as the schedule of Ackley, Hinton and Sejnowski (1985), but it ends at T = 1.
_COOLING = Schedule.from_pairs([(4, 2), (2.5, 4), (1.8, 4), (1.4, 5), (1.2, 5), (1, 10)])
_CLAMPED_SWEEPS = 5  # at least; those chains start afresh with each batch


def initial_model(visible_base: np.ndarray, edges: Edges, rng: np.random.Generator) -> GraphModel:
    """Nearly independent units, each visible one on as often as in the data."""
    base = np.concatenate([visible_base, np.zeros(edges.n_units - edges.n_visible)])
    # Only edges to hidden units need a symmetry broken, and few of them need it broken harder.
    spread = min(1, max(8 / edges.n_units, 0.5 / edges.n_units**0.5))
    matrix = edges.matrix(
        spread * (edges.second >= edges.n_visible) * rng.standard_normal(len(edges))
    )
    return GraphModel(Graph(matrix, base - matrix @ expit(base)), edges.n_visible, base)


class GraphTrainer:
    """Ascends the centred gradient (Montavon and Mueller 2012).

    With means m, the energy is rewritten in s - m. A weight's gradient then loses
    m_i g_j + m_j g_i, where g is the biases' gradient, and its step moves the plain biases too.
    """

    def __init__(self, start: GraphModel, edges: Edges, settings: Settings, state: State) -> None:
        self.edges, self.settings, self.hidden = edges, settings, slice(edges.n_visible, None)
        self.visible_base, self.modes = start.base[: edges.n_visible], start.modes
        self.means = expit(start.base)
        self.means[self.hidden] = state.get("hidden_means", self.means[self.hidden])
        self.weights = layout.padded(edges.weights_in(start.graph), layout.round_up(len(edges)))
        self.biases = layout.padded(start.graph.biases, layout.round_up(edges.n_units))
        self.weight_moments = layout.aligned_zeros(2, len(self.weights))
        self.bias_moments = layout.aligned_zeros(2, len(self.biases))
        self.weight_moments[...] = state.get("weight_moments", 0)
        self.bias_moments[...] = state.get("bias_moments", 0)
        self.graph = self._graph()

    def _graph(self) -> Graph:
        return Graph(self.edges.matrix(self.weights), self.biases[: self.edges.n_units])

    def population(
        self, n_chains: int, rng: np.random.Generator, states: np.ndarray, bases: np.ndarray
    ) -> GraphPopulation:
        return GraphPopulation(self.graph, n_chains, rng, states, None, bases)

    def _gradient(
        self,
        batch: Batch,
        chains: GraphPopulation,
        shares: np.ndarray,
        n_sweeps: int,
        rng: np.random.Generator,
        workers: Workers,
    ) -> Gradient:
        graph, edges, solver = self.graph, self.edges, self.settings.solver
        if solver == "exact":
            return exact_gradient(graph, edges, batch)
        if solver == "pseudolikelihood" and batch.filled is None:
            return statistics.pseudolikelihood_gradient(graph, edges, batch.values, batch.shares)
        free_betas = np.ones((n_sweeps, 1))
        betas = np.ones((max(self.settings.n_sweeps, _CLAMPED_SWEEPS), 1))
        if solver == "anneal":  # both phases cool from noise
            betas = free_betas = np.vstack([*(self.settings.schedule or _COOLING).betas()])
            chains = GraphPopulation(graph, chains.n_chains, rng)
        clamped = statistics.clamped_phase(graph, edges, batch, betas, rng, workers)
        if solver == "pseudolikelihood":
            assert batch.filled is not None
            return statistics.pseudolikelihood_gradient(graph, edges, batch.filled, batch.shares)
        chains.sweep(free_betas, workers)
        free = statistics.states_of(chains, edges)
        return statistics.contrast(edges, clamped, batch.shares, free, shares)

    def ascend(
        self,
        block: Block,
        rates: np.ndarray,
        chains: GraphPopulation,
        shares: np.ndarray,
        n_sweeps: int,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        edges, settings = self.edges, self.settings
        adam = settings.optimizer == "adam"
        for number, rate in enumerate(rates):
            rows = block.batch(number)
            batch = Batch(rows.values, rows.shares, rows.filled)
            gradient = self._gradient(batch, chains, shares, n_sweeps, rng, workers)
            means = self.means.astype(np.float32)
            biases = layout.padded(gradient.biases, len(self.biases))
            weights = layout.padded(gradient.edges, len(self.weights))
            kernels.centre(edges.first, edges.second, means, biases, weights)
            step = -self.weights
            kernels.ascend(
                weights, self.weights, self.weight_moments, adam, rate, settings.l1, settings.l2
            )
            kernels.ascend(biases, self.biases, self.bias_moments, adam, rate, 0, 0)
            step += self.weights
            kernels.uncentre(edges.first, edges.second, means, step, self.biases)
            self.means[self.hidden] += MEAN_UPDATE * (gradient.data_means - self.means)[self.hidden]
            if not (abs(self.biases) < 1e15).all():
                return
            self.graph.weights[:] = self.weights.take(edges.numbers)
            self.graph.biases[:] = self.biases[: edges.n_units]
            self.graph.rescale()

    def model(self) -> GraphModel:
        hidden_means = self.means[self.hidden].clip(1e-3, 1 - 1e-3)
        base = np.concatenate([self.visible_base, logit(hidden_means)])
        return GraphModel(self._graph(), self.edges.n_visible, base, self.modes)

    def state(self) -> State:
        moments = ("weight_moments", "bias_moments") if self.settings.optimizer == "adam" else ()
        state = {name: getattr(self, name).copy() for name in moments}
        return state | {"hidden_means": self.means[self.hidden].copy()}

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        graph, n_visible = self.graph, self.edges.n_visible
        filled = np.nan_to_num(values) if np.isnan(values).any() else None
        batch, betas = Batch(values, np.ones(len(values)), filled), np.ones((_CLAMPED_SWEEPS, 1))
        states = statistics.clamped_phase(graph, self.edges, batch, betas, rng, SERIAL)
        fields = (graph.matrix @ states[:, : len(values)]).T + graph.biases
        return -Units.of_bits(n_visible).log_densities(values, fields[:, :n_visible])
