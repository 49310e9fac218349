"""The free-running chains of training, in three arrangements behind one protocol.

Contrastive divergence and the exact solvers are persistent chains that their trainer overwrites
or ignores.
"""

from typing import Protocol

import numpy as np

from skbm._algorithms.ais import spread
from skbm._algorithms.tempering import Ladders, retuned
from skbm._models.interface import Model
from skbm._modes.strata import SURVEY_SWEEPS, Strata, count_chains
from skbm._training.dataset import Block, with_labels
from skbm._training.plan import Plan
from skbm._training.restarts import WeightedRows, states_at
from skbm._training.trainer import State, Trainer, is_finite
from skbm._utils.threads import Workers

_OFFERS_TO_TRUST = 50  # swaps offered to a pair, at which its rate moves the ladder half way
_SURVEY_SHARE = 0.08  # of the free phase's sweeps


class FreePhase(Protocol):
    n_chains: int  # at beta = 1

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        """Has the trainer take one step for each batch of the block."""

    def restart(
        self, due: np.ndarray, rows: WeightedRows, rng: np.random.Generator, workers: Workers
    ) -> None:
        """Moves the chains that are ``due`` to some of the rows; see ``restarts.py``."""

    def state(self) -> State:
        """What a later fit needs to carry on exactly."""


class Persistent:
    """The stored chains are ladders, each from its coldest level to its hottest."""

    def __init__(
        self, trainer: Trainer, start: Model, plan: Plan, state: State, rng: np.random.Generator
    ) -> None:
        self.trainer = trainer
        self.plan = plan
        self.base = state.get("ladder_base", start.base)
        self.n_chains = plan.n_chains
        units = start.visible.with_bits(start.n_hidden)
        n_levels = plan.n_temperatures
        betas = state.get("betas", np.ones(1))
        stored = state.get("chains")
        if stored is None:
            stored = units.draw(np.tile(self.base, (plan.n_chains, 1)), rng)
        stored = stored.reshape(-1, len(betas), units.n_units)
        if len(betas) != n_levels:
            betas = np.linspace(1, 0, n_levels)
            stored = stored[:, [0] * n_levels]
        states = stored[np.arange(plan.n_chains) % len(stored)].reshape(-1, units.n_units)
        self.ladders = Ladders(trainer.population(len(states), rng, states, self.base[None]), betas)

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        chains = self.ladders.chains
        n_chains = self.plan.n_chains
        chains.reseed(rng)
        shares = np.full(n_chains, 1 / n_chains, np.float32)
        self.trainer.ascend(block, rates, chains, shares, self.plan.n_sweeps, rng, workers)

    def restart(
        self, due: np.ndarray, rows: WeightedRows, rng: np.random.Generator, workers: Workers
    ) -> None:
        chosen = rng.choice(len(rows.shares), len(due), p=rows.shares / rows.shares.sum())
        states = states_at(self.trainer, rows.values[chosen], self.base, rng, workers)
        self.ladders.chains.put(self.ladders.members[due, 0], states)

    def state(self) -> State:
        ladders = self.ladders
        return {"ladder_base": self.base, "betas": ladders.betas, "chains": ladders.chains.states()}


class Tempered(Persistent):
    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        plan = self.plan
        ladders = self.ladders
        shares = np.empty(ladders.chains.n_chains, np.float32)
        ladders.chains.reseed(rng)
        ladders.rounds = int(rng.integers(2))
        for batch, rate in enumerate(rates[:, None]):
            ladders.advance(plan.n_sweeps, rng, workers)
            shares[ladders.members] = (ladders.betas == 1) / plan.n_chains
            self.trainer.ascend(block.batch(batch), rate, ladders.chains, shares, 0, rng, workers)
        n_offers = len(rates) * plan.n_sweeps // 2
        step = retuned(ladders.betas, ladders.swap_rates, plan.n_temperatures) - ladders.betas
        betas = ladders.betas + n_offers / (n_offers + _OFFERS_TO_TRUST) * step
        self.ladders = Ladders(ladders.chains.take(ladders.members.ravel(), rng), betas)


class Stratified:
    """Weighted chains in each of some separate clusters, as ``strata.py`` describes."""

    def __init__(
        self, trainer: Trainer, start: Model, plan: Plan, state: State, rng: np.random.Generator
    ) -> None:
        self.trainer = trainer
        self.plan = plan
        self.base = state.get("ladder_base", start.base)
        modes = start.modes
        assert modes is not None
        wanted = count_chains(modes, plan.n_chains)
        self.unsurveyed = state.get("unsurveyed", 0)
        n_chains = wanted.sum()
        states = state.get("chains")
        log_shares = state.get("log_shares", ())
        if len(log_shares) != n_chains:
            fields = np.tile(start.base, (n_chains, 1))
            log_shares = np.full(n_chains, -np.log(n_chains))
            if states is not None:  # a trained model's shares are unknown, so a survey comes first
                self.unsurveyed = SURVEY_SWEEPS / _SURVEY_SHARE
                means = modes.means[spread(modes.shares, n_chains)]
                fields[:, : means.shape[1]] = start.visible.fields_at(means)
            states = start.visible.with_bits(start.n_hidden).draw(fields, rng)
        assert states is not None
        chains = trainer.population(n_chains, rng, states, self.base[None])
        self.n_chains = n_chains
        self.strata = Strata(modes, wanted, chains, log_shares)

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        strata = self.strata
        trainer = self.trainer
        rows = block.values
        strata.chains.reseed(rng)
        if block.labels is not None:
            rows = with_labels(rows, block.labels, self.plan.n_classes)
        labels = strata.modes.stratum_of(rows)
        for batch, rate in enumerate(rates[:, None]):
            own = slice(*block.bounds[batch : batch + 2])
            seen = np.bincount(labels[own], block.shares[own], len(strata.wanted))
            if self.unsurveyed * _SURVEY_SHARE >= SURVEY_SWEEPS:
                states = strata.survey(trainer.model(), rng, workers)
                self.unsurveyed = 0
                strata.chains = trainer.population(len(states), rng, states, self.base[None])
            self.unsurveyed += strata.chains.n_chains * (self.plan.n_sweeps + 2)
            shares = strata.sweep(self.plan.n_sweeps, seen, rng, workers)
            trainer.ascend(block.batch(batch), rate, strata.chains, shares, 0, rng, workers)
            if not is_finite(trainer):
                return
            strata.reweigh(workers)

    def restart(
        self, due: np.ndarray, rows: WeightedRows, rng: np.random.Generator, workers: Workers
    ) -> None:
        """A chain gets a row of its own stratum, so that no share changes."""
        strata = self.strata
        alike = strata.labels[due, None] == strata.modes.stratum_of(rows.values)
        # The earliest of these random times falls to each row as often as its share says.
        times = rng.exponential(size=alike.shape) / rows.shares
        chosen = np.where(alike, times, np.inf).argmin(axis=1)
        found = alike.any(axis=1)
        if found.any():
            states = states_at(self.trainer, rows.values[chosen[found]], self.base, rng, workers)
            strata.chains.put(due[found], states)

    def state(self) -> State:
        return {
            "ladder_base": self.base,
            "unsurveyed": self.unsurveyed,
            "log_shares": self.strata.log_shares,
            "chains": self.strata.chains.states(),
        }


def free_phase(
    trainer: Trainer, start: Model, plan: Plan, state: State, rng: np.random.Generator
) -> FreePhase:
    if plan.weighs_modes and start.modes and start.modes.strata.any():
        return Stratified(trainer, start, plan, state, rng)
    return (Tempered if plan.solver == "tempering" else Persistent)(
        trainer, start, plan, state, rng
    )
