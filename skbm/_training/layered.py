"""Trains a layered machine, whose batch loop is in ``_kernels/batches.pyx``.

With the hidden means h(v), a weight's gradient is the mean of (v - <v>)(h(v) - <h>)' over the rows,
less the same over the chains (Melchior, Fischer and Wiskott 2016).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skbm._coding.levels import Smoother
from skbm._kernels import layout
from skbm._kernels.batches import BatchLoop
from skbm._kernels.blocks import Weights
from skbm._kernels.coupling_ascent import CouplingAscent
from skbm._models.layered.model import FEWEST_TO_ROUND, LayeredModel, reconstruct
from skbm._models.layered.population import LayeredPopulation
from skbm._models.units.lateral import NO_EDGES, Lateral
from skbm._models.units.units import Units
from skbm._training.dataset import Block
from skbm._training.direct_edges import edge_paces
from skbm._training.memory import State
from skbm._training.plan import Plan
from skbm._training.trainer import MEAN_UPDATE, base_fields
from skbm._utils.threads import SERIAL, Workers, per_task

_MOMENTS = ("weight_moments", "visible_moments", "hidden_moments", "own_moments", "direct_moments")
_UPDATES_TO_SMOOTH = 16


class Depth(NamedTuple):
    """The layout of a deep machine, whose even hidden layers join the visible side."""

    n_inputs: int
    reaches: np.ndarray  # the units of the other side that each one's edges span


def round_for_training(weights: Weights) -> None:
    """Rounds the weights, and leaves room for them to grow within a block."""
    if weights.shape[0] * weights.shape[1] >= FEWEST_TO_ROUND:
        weights.round(1.5 * weights.reach() + 32)


class LayeredTrainer:
    def __init__(
        self,
        start: LayeredModel,
        plan: Plan,
        n_rows: int,
        state: State,
        smoothers: dict[int, Smoother] | None = None,
        depth: Depth | None = None,
    ) -> None:
        """``smoothers`` has the first unit of each ordinal column."""
        self.start = start
        self.plan = plan
        self.visible_base, hidden_base = np.split(start.base, [start.n_visible])
        self.depth = depth
        self.visible_means = start.visible.mean(self.visible_base)
        if depth and "deep_means" in state:
            self.visible_means[depth.n_inputs :] = state["deep_means"]
        self.edges = state.get("edges", NO_EDGES) if start.lateral else NO_EDGES
        # A pairwise model is read edge by edge, where noise from a lookup table would show.
        self.weights = start.new_weights(tabled_noise=start.n_hidden > 0, edges=self.edges)
        self.smoothers = smoothers or {}
        self.n_unsmoothed = state.get("n_unsmoothed", 0)  # updates
        self.unsmoothed_rate = state.get("unsmoothed_rate", 0.0)  # the sum of their rates
        self.batch_size = min(plan.batch_size, n_rows)
        self._equip(plan.n_chains, {"hidden_means": expit(hidden_base)} | state)

    def _equip(self, n_chains: int, state: State) -> None:
        """Makes the kernel's loop, whose buffers are for so many chains."""
        plan = self.plan
        self.n_chains = n_chains
        self.loop = BatchLoop(
            self.weights,
            visible_means=self.visible_means,
            hidden_means=state["hidden_means"],
            mean_update=MEAN_UPDATE,
            batch_size=self.batch_size,
            n_chains=n_chains,
            persistent=plan.solver != "cd",
            n_classes=plan.n_classes,
            generative=plan.generative_weight,
            discriminative=plan.discriminative_weight,
            adam=plan.optimizer == "adam",
            l1=plan.l1,
            l2=plan.l2,
            sparsity=plan.sparsity,
            sparsity_cost=plan.sparsity_cost if plan.sparsity else 0,
        )
        self.loop.ascent.learns_direct = plan.learns_label_edges
        self.visible_means = self.loop.ascent.visible_means[: self.start.n_visible]
        if self.depth:
            self.loop.deepen(*self.depth)
        for name in _MOMENTS:
            if name in state and plan.optimizer == "adam":
                getattr(self.loop.ascent, name)[...] = state[name]
        if self.edges.size:
            self.loop.coupling_ascent = self._coupling_ascent(state)

    def _coupling_ascent(self, state: State) -> CouplingAscent:
        plan = self.plan
        lateral = self.start.lateral
        assert lateral
        ascent = CouplingAscent(
            self.weights.couplings,
            self.edges,
            edge_paces(lateral, self.edges, self.visible_means),
            self.visible_means @ lateral.scores,
            self.batch_size + self.n_chains,
            plan.optimizer == "adam",
            plan.edge_alpha * plan.l1_ratio,
            plan.edge_alpha * (1 - plan.l1_ratio),
        )
        ascent.edge_slacks[: self.edges.shape[1]] = state.get("edge_slacks", 0)
        ascent.edge_moments[...] = state.get("edge_moments", 0)
        ascent.edge_centres[...] = state.get("edge_centres", ascent.edge_weights)
        return ascent

    def _lateral(self) -> Lateral | None:
        lateral = self.start.lateral
        ascent = self.loop.coupling_ascent
        if not (lateral and ascent):
            return lateral
        return lateral.with_weights(self.edges, ascent.edge_weights[: self.edges.shape[1]])

    @property
    def biases(self) -> np.ndarray:
        return np.concatenate([self.weights.visible_bias, self.weights.hidden_bias])

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None,
        bases: np.ndarray,
        clamp: np.ndarray | None = None,
    ) -> LayeredPopulation:
        if clamp is not None:  # a deep machine's even layers follow the inputs, and stay free
            n_deep = self.start.n_visible - clamp.shape[1]
            clamp = np.pad(clamp, ((0, 0), (0, n_deep)), constant_values=np.nan)
        return LayeredPopulation(self.weights, n_chains, rng, states, clamp, bases)

    def _smooth(self, strength: float) -> None:
        """A proximal step, in the centred weights, on their curvature across ordinal levels."""
        weights = self.weights
        n_hidden = self.start.n_hidden
        hidden_means = self.loop.ascent.hidden_means[:n_hidden]
        for first, smoother in self.smoothers.items():
            matrix = smoother(strength).astype(np.float32)
            units = slice(first, first + len(matrix))
            own = weights.matrix[units, :n_hidden]
            step = matrix @ own - own
            own += step
            weights.visible_bias[units] -= step @ hidden_means
            weights.hidden_bias[:n_hidden] -= self.visible_means[units] @ step
        weights.publish_all()

    def prepare(self, rates: np.ndarray) -> None:
        self.n_unsmoothed += len(rates)
        self.unsmoothed_rate += float(rates.sum())
        if self.smoothers and self.n_unsmoothed >= _UPDATES_TO_SMOOTH:
            self._smooth(np.inf if self.plan.straight_levels else self.unsmoothed_rate)
            self.n_unsmoothed = 0
            self.unsmoothed_rate = 0.0
        round_for_training(self.weights)

    def _graded_inputs(self, graded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What p(y | x) reads: means for the missing values, and any dropout."""
        graded = np.where(np.isnan(graded), self.visible_means[: graded.shape[1]], graded)
        dropout = self.plan.dropout
        if not dropout:
            return graded
        is_kept = rng.random(graded.shape, np.float32) >= dropout
        return graded * is_kept / np.float32(1 - dropout)

    def ascend(
        self,
        block: Block,
        rates: np.ndarray,
        chains: LayeredPopulation,
        shares: np.ndarray,
        n_sweeps: int,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        if chains.n_chains != self.n_chains:
            self._equip(chains.n_chains, self.state())
        loop = self.loop
        graded = None if block.graded is None else self._graded_inputs(block.graded, rng)
        if block.imputed is not None or block.labels is not None:
            loop.clamper.slots.streams[:] = layout.new_streams(rng, self.batch_size)
        chain_cost = n_sweeps * self.start.sweep_cost
        cost = (chain_cost + self.start.sweep_cost) * self.n_chains
        n_threads = workers.threads_for_rounds(cost, len(rates))
        chunk = per_task(chain_cost, math.ceil(self.n_chains / n_threads))
        loop.clamper.load(block.values, block.imputed, block.labels)
        loop.load(
            block.bounds,
            block.shares,
            graded,
            rates,
            chains.chains,
            shares,
            n_sweeps,
            chunk,
            block.offsets,
        )
        workers.run_phases(loop.work, n_threads)
        chains.stale = True

    def _visible(self) -> Units:
        visible = self.start.visible
        precisions = self.weights.units.precisions[visible.gaussian.units].astype(np.float64)
        return Units(visible.kinds, precisions) if len(precisions) else visible

    def model(self) -> LayeredModel:
        n_visible, n_hidden = self.weights.shape
        hidden_base = base_fields(self.loop.ascent.hidden_means[:n_hidden])
        n_classes = self.plan.n_classes
        return LayeredModel(
            self.weights.matrix[:n_visible, :n_hidden].astype(np.float64),
            self.weights.visible_bias[:n_visible].astype(np.float64),
            self.weights.hidden_bias[:n_hidden].astype(np.float64),
            np.concatenate([self.visible_base, hidden_base]),
            self._visible(),
            self.start.modes,
            self._lateral(),
            self.weights.direct[:, :n_classes].astype(np.float64) if n_classes else None,
        )

    def state(self) -> State:
        ascent = self.loop.ascent
        moments = _MOMENTS if self.plan.optimizer == "adam" else ()
        state = {name: getattr(ascent, name).copy() for name in moments}
        if self.depth:
            state["deep_means"] = self.visible_means[self.depth.n_inputs :].copy()
        if coupling_ascent := self.loop.coupling_ascent:
            state |= {"edges": self.edges, "edge_moments": coupling_ascent.edge_moments.copy()}
            state["edge_slacks"] = coupling_ascent.edge_slacks[: self.edges.shape[1]].copy()
            state["edge_centres"] = coupling_ascent.edge_centres.copy()
        state["n_unsmoothed"] = self.n_unsmoothed
        state["unsmoothed_rate"] = self.unsmoothed_rate
        return state | {"hidden_means": ascent.hidden_means[: self.start.n_hidden].copy()}

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        imputed = np.where(np.isnan(values), self.visible_means, values)
        fields = reconstruct(self.weights, imputed, False, rng, SERIAL)
        if lateral := self._lateral():
            fields = fields + lateral.fields(imputed)
        if self.plan.n_classes:
            fields = fields + self.model().direct_fields(imputed)
        return -self._visible().log_densities(values, fields)
