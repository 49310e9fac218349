"""One learner for every model: it keeps the free chains, and a model's trainer takes the steps."""

from typing import Any, Protocol

import numpy as np

from skbm._algorithms.tempering import Ladders, retuned
from skbm._models.interface import Model, Population
from skbm._training.mixing import MixingWatch
from skbm._training.settings import Settings
from skbm._training.table import Block
from skbm._utils.threads import Workers

State = dict[str, Any]  # numbers and arrays alone, so that it pickles without private classes
_OFFERS_TO_TRUST = 50  # swaps offered to a pair, at which its rate moves the ladder half way


class Trainer(Protocol):
    """Weights in training, with the optimiser's moments. It ascends the centred gradient."""

    @property
    def biases(self) -> np.ndarray: ...

    def population(
        self, n_chains: int, rng: np.random.Generator, states: np.ndarray, bases: np.ndarray
    ) -> Population:
        """Chains that follow the weights as they change."""

    def ascend(
        self,
        block: Block,
        rates: np.ndarray,
        chains: Any,
        shares: np.ndarray,
        n_sweeps: int,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        """For each batch: a clamped phase, sweeps of the chains, and a step. Shares add to 1."""

    def model(self) -> Model:
        """A copy of the weights as they stand."""

    def state(self) -> State: ...

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row's cross-entropy when its known cells are predicted from the other units."""


class Learner:
    def __init__(
        self,
        trainer: Trainer,
        start: Model,
        settings: Settings,
        state: State,
        rng: np.random.Generator,
    ) -> None:
        self.trainer, self.units = trainer, start.visible.with_bits(start.n_hidden)
        self.visible_base = start.base[: start.visible.n_units]
        self.visible_means = start.visible.mean(self.visible_base)
        self.ladder_base = state.get("ladder_base", start.base)
        self.watch = MixingWatch(**state.get("watch", {}))
        self.settings = (
            settings.tempered() if settings.may_temper and self.watch.stuck else settings
        )
        self._equip(state, rng)

    def _equip(self, state: State, rng: np.random.Generator) -> None:
        """The stored chains are ladders, each from its coldest level to its hottest."""
        n_ladders, n_levels = self.settings.n_chains, self.settings.n_levels
        betas, stored = state.get("betas", np.ones(1)), state.get("chains")
        if stored is None:
            stored = self.units.draw(np.tile(self.ladder_base, (n_ladders, 1)), rng)
        stored = stored.reshape(-1, len(betas), self.units.n_units)
        if len(betas) != n_levels:
            betas, stored = np.linspace(1, 0, n_levels), stored[:, [0] * n_levels]
        states = stored[np.arange(n_ladders) % len(stored)].reshape(-1, self.units.n_units)
        chains = self.trainer.population(len(states), rng, states, self.ladder_base[None])
        self.ladders = Ladders(chains, betas)

    def update(
        self, block: Block, pace: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        """One step for each batch of the block, at the learning rate times its ``pace``."""
        settings, ladders = self.settings, self.ladders
        rates = (settings.learning_rate * pace).clip(max=1e30).astype(np.float32)
        shares = np.full(ladders.chains.n_chains, 1 / settings.n_chains, np.float32)
        ladders.chains.reseed(rng)
        if settings.n_levels == 1:
            self.trainer.ascend(
                block, rates, ladders.chains, shares, settings.n_sweeps, rng, workers
            )
            if settings.may_temper:
                self.watch = self.watch.after(len(rates), ladders.states(), self.visible_means)
                if self.watch.stuck:
                    self.settings = settings.tempered()
                    self._equip(self._chain_state(), rng)
            return
        ladders.rounds = int(rng.integers(2))
        for batch in range(len(rates)):
            ladders.advance(settings.n_sweeps, rng, workers)
            shares[ladders.members] = (ladders.betas == 1) / settings.n_chains
            self.trainer.ascend(
                block.batch(batch), rates[batch, None], ladders.chains, shares, 0, rng, workers
            )
        n_offers = len(rates) * settings.n_sweeps // 2
        step = retuned(ladders.betas, ladders.swap_rates, settings.n_levels) - ladders.betas
        betas = ladders.betas + n_offers / (n_offers + _OFFERS_TO_TRUST) * step
        self.ladders = Ladders(ladders.chains.take(ladders.members.ravel(), rng), betas)

    def _chain_state(self) -> State:
        states = self.ladders.chains.states()
        chains = states if len(self.units.gaussian.units) else states.astype(bool)
        return {"chains": chains, "betas": self.ladders.betas}

    def state(self) -> State:
        """A copy of whatever a later learner needs, besides the model, to carry on exactly."""
        own = {"ladder_base": self.ladder_base, "watch": self.watch._asdict()}
        return self.trainer.state() | self._chain_state() | own

    def is_finite(self) -> bool:
        # Centring adds every change of a weight to a bias, so the biases tell.
        return bool((abs(self.trainer.biases) < 1e15).all())
