"""Trains a restricted machine. The batch loop itself is in ``_kernels/trainer.pyx``."""

import numpy as np
from scipy.special import expit, logit

from skbm._inference.restricted import RestrictedMachine
from skbm._kernels import layout
from skbm._kernels.layers import Layers
from skbm._kernels.trainer import Trainer
from skbm._training.loop import State
from skbm._training.settings import Settings
from skbm._training.table import Block
from skbm._utils.threads import Workers, per_task

_MOMENTS = ("weight_moments", "visible_moments", "hidden_moments")
_ACTIVE_AT_START = 14  # a sparse start gives better likelihoods and features, and faster sweeps


def initial_machine(
    visible_base: np.ndarray, n_hidden: int, sparsity: float | None, rng: np.random.Generator
) -> RestrictedMachine:
    """Nearly independent units, each on as often as in the data."""
    weights = 0.01 * rng.standard_normal((len(visible_base), n_hidden), np.float32)
    hidden_base = np.full(
        n_hidden, logit(sparsity or np.clip(_ACTIVE_AT_START / n_hidden, 0.05, 0.5))
    )
    visible_bias = visible_base - (weights * expit(hidden_base)).sum(axis=1)
    hidden_bias = hidden_base - (weights.T * expit(visible_base)).sum(axis=1)
    return RestrictedMachine(weights, visible_bias, hidden_bias, visible_base, hidden_base)


class RestrictedLearner:
    def __init__(
        self,
        machine: RestrictedMachine,
        settings: Settings,
        n_rows: int,
        state: State,
        rng: np.random.Generator,
    ) -> None:
        self.start = machine
        self.settings = settings
        self.layers = Layers(machine)
        batch_size = min(settings.batch_size, n_rows)
        n_chains = batch_size if settings.solver == "cd" else settings.n_chains
        hidden_means = state.get("hidden_means", expit(machine.hidden_base))
        self.trainer = Trainer(
            self.layers, settings, expit(machine.visible_base), hidden_means, batch_size, n_chains
        )
        chains = state.get("chains")
        if chains is None:
            chains = rng.random((n_chains, machine.n_hidden)) < hidden_means
        self.trainer.chains.hidden[:, : machine.n_hidden] = chains[
            np.arange(n_chains) % len(chains)
        ]
        for name in _MOMENTS:
            if name in state:
                getattr(self.trainer, name)[...] = state[name]

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        streams = self.trainer.chains.streams
        streams[:] = layout.new_streams(rng, len(streams))
        chain_cost = self.settings.n_sweeps * self.start.sweep_cost
        # Handing a small batch's tasks from core to core costs more than doing them.
        n_threads = workers.count if chain_cost * len(streams) > 2e5 else 1
        self.trainer.load(*block, rates, per_task(chain_cost, -(-len(streams) // n_threads)))
        while not all(workers.map(lambda _: self.trainer.work(), range(n_threads))):
            pass

    def machine(self) -> RestrictedMachine:
        n_visible, n_hidden = self.start.weights.shape
        hidden_means = self.trainer.hidden_means[:n_hidden].astype(np.float64)
        return RestrictedMachine(
            self.layers.weights[:n_visible, :n_hidden].astype(np.float64),
            self.layers.visible_bias[:n_visible].astype(np.float64),
            self.layers.hidden_bias[:n_hidden].astype(np.float64),
            self.start.visible_base,
            logit(hidden_means.clip(1e-3, 1 - 1e-3)),
        )

    def state(self) -> State:
        n_hidden = self.start.n_hidden
        state = {
            "chains": self.trainer.chains.hidden[:, :n_hidden].astype(bool),
            "hidden_means": self.trainer.hidden_means[:n_hidden].copy(),
        }
        if self.settings.optimizer == "adam":
            state |= {name: getattr(self.trainer, name).copy() for name in _MOMENTS}
        return state

    def is_finite(self) -> bool:
        # Centring adds every change of a weight to a bias, so the biases tell.
        biases = self.layers.visible_bias, self.layers.hidden_bias
        return all((abs(values) < 1e15).all() for values in biases)

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        fields = self.layers.reconstruct(values, layout.new_streams(rng, len(values)))
        return np.logaddexp(0, (1 - 2 * values) * fields).sum(axis=1)
