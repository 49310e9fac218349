"""Trains a machine of any connectivity, from the gradient that a solver supplies."""

import numpy as np
from scipy.special import expit, logit

from skbm._inference.general import GeneralMachine
from skbm._inference.graph import Graph
from skbm._inference.schedule import Schedule
from skbm._inference.units.layer import VisibleLayer
from skbm._kernels import gradient as kernels
from skbm._kernels import layout
from skbm._training.edges import Edges
from skbm._training.loop import State
from skbm._training.mixing import RATE_ONCE_STUCK, MixingWatch
from skbm._training.settings import Settings
from skbm._training.solvers import SOLVERS, Solver
from skbm._training.solvers.base import Batch
from skbm._training.solvers.phases import clamped_phase
from skbm._training.table import Block
from skbm._utils.threads import SERIAL, Workers

_MEAN_UPDATE = 0.05  # how far a batch moves the hidden units' running means


def initial_machine(
    visible_base: np.ndarray, edges: Edges, rng: np.random.Generator
) -> GeneralMachine:
    """Nearly independent units, each visible one on as often as in the data."""
    base = np.concatenate([visible_base, np.zeros(edges.n_units - edges.n_visible)])
    # Only edges to hidden units need a symmetry broken, and few of them need it broken harder.
    spread = min(1, max(8 / edges.n_units, 0.5 / edges.n_units**0.5)) * (
        edges.second >= edges.n_visible
    )
    matrix = edges.matrix(spread * rng.standard_normal(len(edges)))
    return GeneralMachine(Graph(matrix, base - matrix @ expit(base)), edges.n_visible, base)


class GeneralLearner:
    """Ascends the centred gradient (Montavon and Mueller 2012).

    With means m, the energy is rewritten in s - m. A weight's gradient then loses
    m_i g_j + m_j g_i, where g is the biases' gradient, and its step moves the plain biases too.
    """

    def __init__(
        self, machine: GeneralMachine, edges: Edges, settings: Settings, state: State
    ) -> None:
        self.edges = edges
        self.watch = MixingWatch(**state.get("watch", {}))
        self.settings = (
            settings.tempered() if settings.may_temper and self.watch.stuck else settings
        )
        self.visible_base = machine.base[: edges.n_visible]
        self.means = expit(machine.base)
        self.means[edges.n_visible :] = state.get("hidden_means", self.means[edges.n_visible :])
        self.solver = self._solver(machine.base, state.get("solver", {}))
        self.weights = layout.padded(edges.weights_in(machine.graph), layout.round_up(len(edges)))
        self.biases = layout.padded(machine.graph.biases, layout.round_up(edges.n_units))
        self.weight_moments = layout.aligned_zeros(2, len(self.weights))
        self.bias_moments = layout.aligned_zeros(2, len(self.biases))
        self.weight_moments[...] = state.get("weight_moments", 0)
        self.bias_moments[...] = state.get("bias_moments", 0)

    def _solver(self, base: np.ndarray, memory: State) -> Solver:
        return SOLVERS[self.settings.solver](self.edges, self.settings, base, memory)

    def _watch_chains(self) -> None:
        memory = self.solver.memory
        self.watch = self.watch.after(1, memory["chains"], self.means[: self.edges.n_visible])
        if self.watch.stuck:
            self.settings = self.settings.tempered()
            self.solver = self._solver(self.machine().base, memory)

    def _graph(self) -> Graph:
        return Graph(self.edges.matrix(self.weights), self.biases[: self.edges.n_units])

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        edges, settings = self.edges, self.settings
        adam = settings.optimizer == "adam"
        hidden = slice(edges.n_visible, None)
        for first, last, rate in zip(block.bounds[:-1], block.bounds[1:], rates, strict=True):
            filled = None if block.filled is None else block.filled[first:last]
            batch = Batch(block.values[first:last], block.shares[first:last], filled)
            gradient = self.solver.gradient(self._graph(), batch, rng, workers)
            rate *= RATE_ONCE_STUCK if self.watch.stuck else 1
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
            self.means[hidden] += _MEAN_UPDATE * (gradient.data_means - self.means)[hidden]
            if not self.is_finite():
                return
            if self.settings.may_temper:
                self._watch_chains()

    def machine(self) -> GeneralMachine:
        hidden_means = self.means[self.edges.n_visible :].clip(1e-3, 1 - 1e-3)
        base = np.concatenate([self.visible_base, logit(hidden_means)])
        return GeneralMachine(self._graph(), self.edges.n_visible, base)

    def state(self) -> State:
        state: State = {
            "hidden_means": self.means[self.edges.n_visible :].copy(),
            "solver": self.solver.memory,
            "watch": self.watch._asdict(),
        }
        if self.settings.optimizer == "adam":
            state["weight_moments"] = self.weight_moments.copy()
            state["bias_moments"] = self.bias_moments.copy()
        return state

    def is_finite(self) -> bool:
        # Centring adds every change of a weight to a bias, so the biases tell.
        return bool((abs(self.biases) < 1e15).all())

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        graph, n_visible = self._graph(), self.edges.n_visible
        gaps = np.isnan(values)
        batch = Batch(values, np.ones(len(values)), np.nan_to_num(values) if gaps.any() else None)
        states = clamped_phase(graph, self.edges, batch, Schedule.constant(1, 5), rng, SERIAL)
        fields = (graph.matrix @ states[:, : len(values)]).T + graph.biases
        return -VisibleLayer.of_bits(n_visible).log_densities(values, fields[:, :n_visible])
