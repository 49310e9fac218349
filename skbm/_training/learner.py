"""One learner for every model: it keeps the free chains, and a model's trainer takes the steps."""

from typing import Any, Protocol

import numpy as np

from skbm._algorithms.ais import spread
from skbm._algorithms.tempering import Ladders, retuned
from skbm._models.interface import Model, Population
from skbm._models.modes import Modes
from skbm._training.settings import Settings
from skbm._training.strata import SURVEY_SWEEPS, Strata, count_chains
from skbm._training.table import Block, with_labels
from skbm._utils.threads import Workers

State = dict[str, Any]  # numbers and arrays alone, so that it pickles without private classes
_OFFERS_TO_TRUST = 50  # swaps offered to a pair, at which its rate moves the ladder half way
_SURVEY_SHARE = 0.08  # of the free phase's sweeps


class Trainer(Protocol):
    """Weights in training, with the optimiser's moments. It ascends the centred gradient."""

    @property
    def biases(self) -> np.ndarray: ...

    def population(
        self, n_chains: int, rng: np.random.Generator, states: np.ndarray, bases: np.ndarray
    ) -> Population:
        """Chains that follow the weights as they change."""

    def prepare(self, rates: np.ndarray) -> None:
        """Before each block: any work on the weights that need not follow every step."""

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
        self.trainer, self.settings = trainer, settings
        self.units = start.visible.with_bits(start.n_hidden)
        self.visible_base = start.base[: start.visible.n_units]
        self.ladder_base = state.get("ladder_base", start.base)
        self.unsurveyed = state.get("unsurveyed", 0)  # sweeps since the last survey
        self.strata: Strata | None = None
        if settings.weighs_modes and start.modes and start.modes.strata.any():
            self.strata = self._stratify(start, start.modes, state, rng)
        else:
            self._equip(state, rng)

    def _population(self, states: np.ndarray, rng: np.random.Generator) -> Population:
        return self.trainer.population(len(states), rng, states, self.ladder_base[None])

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
        self.ladders = Ladders(self._population(states, rng), betas)

    def _stratify(
        self, start: Model, modes: Modes, state: State, rng: np.random.Generator
    ) -> Strata:
        wanted = count_chains(modes, self.settings.n_chains)
        n_chains = wanted.sum()
        if len(state.get("log_shares", ())) == n_chains:
            return Strata(
                modes, wanted, self._population(state["chains"], rng), state["log_shares"]
            )
        # A trained model's shares are unknown, so a survey must come first.
        self.unsurveyed = SURVEY_SWEEPS / _SURVEY_SHARE * ("chains" in state)
        fields = np.tile(start.base, (n_chains, 1))
        if "chains" in state:
            labels = spread(modes.shares, n_chains)
            fields[:, : len(self.visible_base)] = start.visible.fields_at(modes.means[labels])
        chains = self._population(self.units.draw(fields, rng), rng)
        return Strata(modes, wanted, chains, np.full(n_chains, -np.log(n_chains)))

    def update(
        self, block: Block, pace: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        """One step for each batch of the block, at the learning rate times its ``pace``."""
        settings = self.settings
        rates = (settings.learning_rate * pace).clip(max=1e30).astype(np.float32)
        self.trainer.prepare(rates)
        if self.strata:
            self._update_strata(self.strata, block, rates, rng, workers)
        elif settings.n_levels > 1:
            self._update_ladders(block, rates, rng, workers)
        else:
            chains, shares = (
                self.ladders.chains,
                np.full(settings.n_chains, 1 / settings.n_chains, "f4"),
            )
            chains.reseed(rng)
            self.trainer.ascend(block, rates, chains, shares, settings.n_sweeps, rng, workers)

    def _update_strata(
        self,
        strata: Strata,
        block: Block,
        rates: np.ndarray,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        strata.chains.reseed(rng)
        n_classes = self.settings.n_classes
        rows = (
            block.values
            if block.labels is None
            else with_labels(block.values, block.labels, n_classes)
        )
        labels = strata.modes.strata[strata.modes.log_odds(rows).argmax(axis=1)]
        for batch, rate in enumerate(rates[:, None]):
            own = slice(*block.bounds[batch : batch + 2])
            seen = np.bincount(labels[own], block.shares[own], len(strata.wanted))
            if self.unsurveyed * _SURVEY_SHARE >= SURVEY_SWEEPS:
                states, self.unsurveyed = strata.survey(self.trainer.model(), rng, workers), 0
                strata.chains = self._population(states, rng)
            self.unsurveyed += strata.chains.n_chains * (self.settings.n_sweeps + 2)
            shares = strata.sweep(self.settings.n_sweeps, seen, rng, workers)
            self.trainer.ascend(block.batch(batch), rate, strata.chains, shares, 0, rng, workers)
            if not self.is_finite():
                return
            strata.reweigh(workers)

    def _update_ladders(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        settings, ladders = self.settings, self.ladders
        shares = np.empty(ladders.chains.n_chains, np.float32)
        ladders.chains.reseed(rng)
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

    def state(self) -> State:
        """A copy of whatever a later learner needs, besides the model, to carry on exactly."""
        state = self.trainer.state() | {
            "ladder_base": self.ladder_base,
            "unsurveyed": self.unsurveyed,
        }
        if self.strata:
            state["log_shares"] = self.strata.log_shares
        else:
            state["betas"] = self.ladders.betas
        chains = (self.strata or self.ladders).chains.states()
        return state | {"chains": chains if len(self.units.gaussian.units) else chains.astype(bool)}

    def is_finite(self) -> bool:
        # Centring adds every change of a weight to a bias, so the biases tell.
        return bool((abs(self.trainer.biases) < 1e15).all())
