"""Trains a machine of any connectivity."""

import numpy as np
from scipy.special import expit, logit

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
from skbm._training.plan import MEAN_UPDATE, Plan
from skbm._training.trainer import State, is_finite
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
        workers.finish(self.loop.work, 0)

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
        plan = self.plan
        graph = self.graph
        if plan.solver in ("exact", "pseudolikelihood"):
            for number in range(len(rates)):
                if is_finite(self):
                    self._step_without_chains(
                        block.batch(number), rates[number, None], rng, workers
                    )
        else:
            betas = np.ones(max(plan.n_sweeps, _CLAMPED_SWEEPS)), np.ones(n_sweeps)
            if cools := plan.solver == "anneal":  # both phases, from noise
                betas = (np.vstack([*(plan.schedule or _COOLING).betas()]).ravel(),) * 2
            n_clamped = -(-int(np.diff(block.bounds).max()) // layout.GROUP)
            n_groups = n_clamped + len(chains.on)
            self.loop.load(
                (block.bounds, block.values, block.imputed, block.shares),
                rates,
                (chains.on, chains.streams, shares),
                betas,
                cools,
                layout.random_words(rng, n_groups * len(rates), graph.width),
                layout.new_streams(rng, n_clamped),
            )
            workers.finish(self.loop.work, n_groups * len(betas[0]) * graph.group_cost / 2)
        if is_finite(self):
            graph.rescale()

    def model(self) -> GraphModel:
        hidden_means = self.means[self.hidden].astype(float).clip(1e-3, 1 - 1e-3)
        base = np.concatenate([self.visible_base, logit(hidden_means)])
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
