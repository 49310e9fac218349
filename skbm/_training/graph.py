"""Trains a machine of bits with any connectivity, in the loop of ``graph_batches.pyx``.

The gradient of edge (i, j) is <s_i s_j> with the rows clamped, less the same of the free chains
(Ackley, Hinton and Sejnowski 1985). Units are centred on their means (Montavon and Müller 2012).
"""

import math

import numpy as np
from scipy.special import expit

from skbm._algorithms.schedule import Schedule
from skbm._kernels import layout
from skbm._kernels.graph_batches import GraphLoop
from skbm._kernels.rounded import NarrowGraph
from skbm._models.graph.edges import Edges
from skbm._models.graph.exact_statistics import exact_gradient
from skbm._models.graph.graph import Graph
from skbm._models.graph.model import GraphModel
from skbm._models.graph.population import GraphPopulation
from skbm._models.graph.rounding import suits_narrow_lanes
from skbm._models.graph.statistics import Batch, pseudolikelihood_gradient
from skbm._models.units.units import Units
from skbm._training.dataset import Block
from skbm._training.memory import State
from skbm._training.neighbourhoods import LogisticNeighbourhood
from skbm._training.plan import Plan
from skbm._training.selection import select_edges
from skbm._training.trainer import MEAN_UPDATE, Start, base_fields, is_finite
from skbm._utils.repeats import as_repeats
from skbm._utils.threads import SERIAL, Workers

# About as long as the schedule of Ackley, Hinton and Sejnowski (1985), but it ends at T = 1.
_COOLING = Schedule.from_pairs([(4, 2), (2.5, 4), (1.8, 4), (1.4, 5), (1.2, 5), (1, 10)])
_CELLS_IN_HAND = 2**26  # of the rows that choose edges
_CLAMPED_SWEEPS = 5  # at least; those chains start afresh with each batch


def _independent_model(
    visible_base: np.ndarray, edges: Edges, rng: np.random.Generator
) -> GraphModel:
    """Nearly independent units, each visible one on as often as in the data."""
    base = np.concatenate([visible_base, np.zeros(edges.n_units - edges.n_visible)])
    # Random weights tell the hidden units apart, and a small machine needs larger ones.
    spread = min(1, max(8 / edges.n_units, 0.5 / edges.n_units**0.5))
    matrix = edges.matrix(
        spread * (edges.second >= edges.n_visible) * rng.standard_normal(len(edges))
    )
    return GraphModel(Graph(matrix, base - matrix @ expit(base)), edges.n_visible, base)


class GraphTrainer:
    """``weights`` has one for each of the ``edges``."""

    def __init__(self, start: GraphModel, edges: Edges, plan: Plan, state: State) -> None:
        self.edges = edges
        self.plan = plan
        self.hidden = slice(edges.n_visible, None)
        self.visible_base = start.base[: edges.n_visible]
        self.modes = start.modes
        self.means = expit(start.base).astype(np.float32)
        self.means[self.hidden] = state.get("hidden_means", self.means[self.hidden])
        self.weights = layout.padded(edges.weights_in(start.graph), layout.round_up(len(edges)))
        self.biases = layout.padded(start.graph.biases, layout.round_up(edges.n_units))
        self.weight_moments = layout.aligned_zeros(2, len(self.weights))
        self.bias_moments = layout.aligned_zeros(2, len(self.biases))
        self.weight_moments[...] = state.get("weight_moments", 0)
        self.bias_moments[...] = state.get("bias_moments", 0)
        self.kept: np.ndarray | float = 1.0
        self.graph = graph = self._graph()
        self.loop = GraphLoop(
            (graph.start, graph.index, graph.weights, graph.biases),
            (edges.first, edges.second, edges.numbers),
            (self.weights, self.weight_moments, self.biases, self.bias_moments, self.means),
            NarrowGraph(graph.start, graph.index, 16) if suits_narrow_lanes(graph) else None,
            edges.n_visible,
            MEAN_UPDATE,
            plan.optimizer == "adam",
            plan.l1,
            plan.l2,
        )

    def keep(self, chosen: np.ndarray) -> None:
        """Holds the other edges at zero."""
        self.kept = chosen
        dropped = np.flatnonzero(~chosen)
        self.weights[dropped] = self.weight_moments[:, dropped] = 0

    def _graph(self) -> Graph:
        return Graph(self.edges.matrix(self.weights), self.biases[: self.edges.n_units])

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None,
        bases: np.ndarray,
        clamp: np.ndarray | None = None,
    ) -> GraphPopulation:
        return GraphPopulation(self.graph, n_chains, rng, states, clamp, bases)

    def prepare(self, rates: np.ndarray) -> None:
        self.loop.rescale()

    def _step_without_chains(
        self, block: Block, rate: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        graph = self.graph
        edges = self.edges
        means = self.means
        rows = block.values
        if self.plan.solver == "exact":
            found = exact_gradient(graph, edges, Batch(rows, block.shares, block.imputed))
        else:
            if block.imputed is not None:
                graph.rescale()
                chains = GraphPopulation(graph, len(rows), rng, block.imputed, rows)
                chains.sweep(np.ones((_CLAMPED_SWEEPS, 1)), workers)
                rows = block.imputed
                rows[:] = chains.states()
            found = pseudolikelihood_gradient(graph, edges, rows, block.shares)
        centred = found.edges - means[edges.first] * found.biases[edges.second]
        centred -= means[edges.second] * found.biases[edges.first]
        self.loop.load_gradient(centred * self.kept, found.biases, found.data_means, rate)
        workers.run_phases(self.loop.work, n_threads=1)

    def _steps_by_chains(
        self,
        block: Block,
        rates: np.ndarray,
        chains: GraphPopulation,
        shares: np.ndarray,
        n_sweeps: int,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        anneals = self.plan.solver == "anneal"
        if anneals:  # both phases, from noise
            schedule = self.plan.schedule or _COOLING
            clamped_betas = free_betas = np.vstack([*schedule.betas()]).ravel()
        else:
            clamped_betas = np.ones(max(self.plan.n_sweeps, _CLAMPED_SWEEPS))
            free_betas = np.ones(n_sweeps)
        n_clamped = math.ceil(np.diff(block.bounds).max() / layout.GROUP)  # groups of chains
        n_groups = n_clamped + len(chains.on)
        self.loop.load(
            (block.bounds, block.values, block.imputed, block.shares),
            rates,
            (chains.on, chains.streams, shares),
            (clamped_betas, free_betas),
            anneals,
            layout.random_words(rng, n_groups * len(rates), self.graph.width),
            layout.new_streams(rng, n_clamped),
        )
        cost = n_groups * len(clamped_betas) * self.graph.group_cost / 2
        workers.run_phases(self.loop.work, workers.threads_for_rounds(cost, len(rates)))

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
        if self.plan.by_chains:
            self._steps_by_chains(block, rates, chains, shares, n_sweeps, rng, workers)
        else:
            for number, rate in enumerate(rates[:, None]):
                if is_finite(self):
                    self._step_without_chains(block.batch(number), rate, rng, workers)
        if is_finite(self):
            self.graph.rescale()

    def model(self) -> GraphModel:
        base = np.concatenate([self.visible_base, base_fields(self.means[self.hidden])])
        return GraphModel(self._graph(), self.edges.n_visible, base, self.modes)

    def state(self) -> State:
        moments = ("weight_moments", "bias_moments") if self.plan.optimizer == "adam" else ()
        state = {name: getattr(self, name).copy() for name in moments}
        return state | {"hidden_means": self.means[self.hidden].copy()}

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        graph = self.graph
        n_visible = self.edges.n_visible
        chains = GraphPopulation(graph, len(values), rng, clamp=values)
        chains.sweep(np.ones((_CLAMPED_SWEEPS, 1)), SERIAL)
        fields = (graph.matrix @ chains.states().T).T + graph.biases
        return -Units.of_bits(n_visible).log_densities(values, fields[:, :n_visible])


def graph_trainer(start: Start, edges: Edges) -> tuple[GraphTrainer, GraphModel]:
    if start.earlier is None:
        model = _independent_model(start.visible_base, edges, start.rng)
    else:
        model = GraphModel(start.earlier.graph, edges.n_visible, start.continued_base)
    model.modes = start.modes
    trainer = GraphTrainer(model, edges, start.plan, start.state)
    if threshold := start.plan.start.edge_threshold:
        some = start.dataset.sample(_CELLS_IN_HAND // edges.n_visible, start.rng)
        rows = some.draw(slice(None), start.rng)
        units = LogisticNeighbourhood.of_each(rows, as_repeats(some.weights))
        trainer.keep(select_edges(units, edges, threshold, start.workers))
    return trainer, model
