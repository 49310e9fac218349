"""Trains a restricted machine. The batch loop itself is in ``_kernels/trainer.pyx``."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from skbm._inference.restricted import RestrictedMachine
from skbm._inference.tempering import even_ladder, nudged, offers
from skbm._inference.units.layer import VisibleLayer
from skbm._kernels import layout, walks
from skbm._kernels.layers import Layers
from skbm._kernels.trainer import Trainer
from skbm._training.loop import State
from skbm._training.mixing import RATE_ONCE_STUCK, MixingWatch
from skbm._training.settings import Settings
from skbm._training.table import Block
from skbm._utils.threads import Workers, per_task

_MOMENTS = ("weight_moments", "visible_moments", "hidden_moments", "precision_moments")
_ACTIVE_AT_START = 14  # a sparse start gives better likelihoods and features, and faster sweeps


def initial_machine(
    layer: VisibleLayer,
    visible_base: np.ndarray,
    n_hidden: int,
    sparsity: float | None,
    rng: np.random.Generator,
) -> RestrictedMachine:
    """Nearly independent units, each visible one distributed as in the data."""
    weights = 0.01 * rng.standard_normal((len(visible_base), n_hidden), np.float32)
    # Rare units all turn on together far out along a Gaussian column, in a mode no chain visits.
    sparsest = 0.5 if len(layer.gaussian.units) else 0.05
    activity = sparsity or np.clip(_ACTIVE_AT_START / n_hidden, sparsest, 0.5)
    hidden_base = np.full(n_hidden, logit(activity))
    visible_bias = visible_base - activity * weights.sum(axis=1)
    hidden_bias = hidden_base - np.einsum("v,vh->h", layer.mean(visible_base), weights)
    return RestrictedMachine(weights, visible_bias, hidden_bias, visible_base, hidden_base, layer)


class RestrictedLearner:
    def __init__(
        self,
        machine: RestrictedMachine,
        settings: Settings,
        n_rows: int,
        state: State,
        rng: np.random.Generator,
    ) -> None:
        self.start, self.visible_base = machine, machine.visible_base
        self.visible_means = machine.base_layer.mean(machine.visible_base)
        self.ladder_base = state.get("ladder_base", machine.hidden_base)
        self.layers = Layers(replace(machine, hidden_base=self.ladder_base))
        self.batch_size = min(settings.batch_size, n_rows)
        self.watch = MixingWatch(**state.get("watch", {}))
        stuck = settings.may_temper and self.watch.stuck
        self._equip(settings.tempered() if stuck else settings, state, rng)

    def _equip(self, settings: Settings, state: State, rng: np.random.Generator) -> None:
        machine, self.settings = self.start, settings
        n_chains = self.batch_size if settings.solver == "cd" else settings.n_chains
        means = self.visible_means, state.get("hidden_means", expit(machine.hidden_base))
        self.trainer = Trainer(self.layers, settings, *means, self.batch_size, n_chains)
        chains = state.get("chains")
        if chains is None:
            chains = rng.random((n_chains, machine.n_hidden)) < means[1]
        hidden = self.trainer.chains.hidden
        hidden[:, : machine.n_hidden] = chains[np.arange(len(hidden)) * len(chains) // len(hidden)]
        betas = state.get("betas", ())
        same_ladder = len(betas) == settings.n_levels
        self.trainer.betas[:] = betas if same_ladder else even_ladder(settings.n_levels)
        for name in _MOMENTS:
            if name in state and settings.optimizer == "adam":
                getattr(self.trainer.ascent, name)[...] = state[name]

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        rates = rates * np.float32(RATE_ONCE_STUCK if self.watch.stuck else 1)
        if block.levels is not None and (dropout := self.settings.dropout):
            kept = rng.random(block.levels.shape, np.float32) >= dropout
            block = block._replace(levels=block.levels * kept / np.float32(1 - dropout))
        streams = self.trainer.chains.streams
        streams[:] = layout.new_streams(rng, len(streams))
        if block.filled is not None or block.labels is not None or self.settings.n_levels > 1:
            self.trainer.data.streams[:] = layout.new_streams(rng, self.batch_size)
        self.trainer.round = int(rng.integers(2**30))
        n_levels = self.settings.n_levels
        n_chains, chain_cost = (
            len(streams) // n_levels,
            self.settings.n_sweeps * self.start.sweep_cost,
        )
        # Handing a small batch's tasks from core to core costs more than doing them.
        n_threads = workers.count if chain_cost * len(streams) > 2e5 else 1
        self.trainer.load(block, rates, per_task(chain_cost * n_levels, -(-n_chains // n_threads)))
        while not all(workers.map(lambda _: self.trainer.work(), range(n_threads))):
            pass
        if n_levels > 1:
            swaps, betas = self.trainer.swaps, self.trainer.betas
            offered = offers(self.trainer.round, len(rates) * self.settings.n_sweeps, n_levels)
            betas[:] = nudged(betas, swaps[:, :-1].mean(axis=0) / offered, offered.min())
            swaps[:] = 0
        elif self.settings.may_temper:
            self.watch = self.watch.after(
                len(rates), self.trainer.chains.visible, self.visible_means
            )
            if self.watch.stuck:
                self._equip(self.settings.tempered(), self.state(), rng)

    def machine(self) -> RestrictedMachine:
        n_visible, n_hidden = self.start.weights.shape
        hidden_means = self.trainer.ascent.hidden_means[:n_hidden].astype(np.float64)
        return RestrictedMachine(
            self.layers.weights[:n_visible, :n_hidden].astype(np.float64),
            self.layers.visible_bias[:n_visible].astype(np.float64),
            self.layers.hidden_bias[:n_hidden].astype(np.float64),
            self.start.visible_base,
            logit(hidden_means.clip(1e-3, 1 - 1e-3)),
            self._layer(),
        )

    def _layer(self) -> VisibleLayer:
        layer = self.start.layer
        precisions = self.layers.units.precisions[layer.gaussian.units].astype(np.float64)
        return VisibleLayer(layer.kinds, precisions) if len(precisions) else layer

    def state(self) -> State:
        n_hidden = self.start.n_hidden
        state = {
            "chains": self.trainer.chains.hidden[:, :n_hidden].astype(bool),
            "hidden_means": self.trainer.ascent.hidden_means[:n_hidden].copy(),
            "betas": self.trainer.betas.copy(),
            "ladder_base": self.ladder_base,
            "watch": self.watch._asdict(),
        }
        if self.settings.optimizer == "adam":
            state |= {name: getattr(self.trainer.ascent, name).copy() for name in _MOMENTS}
        return state

    def is_finite(self) -> bool:
        # Centring adds every change of a weight to a bias, so the biases tell.
        biases = self.layers.visible_bias, self.layers.hidden_bias
        return all((abs(values) < 1e15).all() for values in biases)

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        filled = np.where(np.isnan(values), self.visible_means, values)
        fields = walks.reconstruct(self.layers, filled, layout.new_streams(rng, len(values)))
        return -self._layer().log_densities(values, fields)
