"""The free-running chains of training, in three arrangements behind one protocol.

They are persistent (Tieleman 2008), tempered (Desjardins and others 2010) or stratified.
Contrastive divergence and the exact solvers have persistent chains too, which their trainer
overwrites or ignores.
"""

from typing import Protocol

import numpy as np

from skbm._algorithms.ais import allot_chains
from skbm._algorithms.tempering import Ladders, retuned
from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._modes.stratified_chains import MEASURING_SWEEPS, StratifiedChains, count_chains
from skbm._training.dataset import Block, with_labels
from skbm._training.memory import State
from skbm._training.plan import Plan
from skbm._training.restarts import WeightedRows, states_at
from skbm._training.trainer import Trainer, is_finite
from skbm._utils.threads import Workers

_OFFERS_TO_TRUST = 50  # swaps offered to a pair, at which its rate moves the ladder half way
_MEASURING_SHARE = 0.08  # of the free phase's sweeps go to measuring the strata's shares
_SWEEPS_TO_MEASURE = MEASURING_SWEEPS / _MEASURING_SHARE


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
        self.n_chains = plan.n_chains
        self.n_sweeps = plan.n_sweeps
        self.base = state.get("ladder_base", start.base)
        units = start.visible.with_bits(start.n_hidden)
        betas = state.get("betas", np.ones(1))
        stored = state.get("chains")
        if stored is None:
            stored = units.draw(np.tile(self.base, (plan.n_chains, 1)), rng)
        ladders = stored.reshape(-1, len(betas), units.n_units)
        if len(betas) != plan.n_temperatures:  # every level starts from the coldest
            betas = np.linspace(1, 0, plan.n_temperatures)
            ladders = ladders[:, :1].repeat(plan.n_temperatures, axis=1)
        states = ladders[np.arange(plan.n_chains) % len(ladders)].reshape(-1, units.n_units)
        self.ladders = Ladders(trainer.population(len(states), rng, states, self.base[None]), betas)

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        chains = self.ladders.chains
        chains.reseed(rng)
        shares = np.full(self.n_chains, 1 / self.n_chains, np.float32)
        self.trainer.ascend(block, rates, chains, shares, self.n_sweeps, rng, workers)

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
    """Only the coldest chain of each ladder counts in the gradient."""

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        ladders = self.ladders
        shares = np.empty(ladders.chains.n_chains, np.float32)
        ladders.chains.reseed(rng)
        ladders.rounds = int(rng.integers(2))  # whether the even pairs swap first, or the odd
        for batch, rate in enumerate(rates[:, None]):
            ladders.advance(self.n_sweeps, rng, workers)
            shares[ladders.members] = (ladders.betas == 1) / self.n_chains
            self.trainer.ascend(block.batch(batch), rate, ladders.chains, shares, 0, rng, workers)

        # The temperatures move towards even rates of swaps, as far as this block can tell.
        n_offers = len(rates) * self.n_sweeps // 2
        step = retuned(ladders.betas, ladders.swap_rates, len(ladders.betas)) - ladders.betas
        betas = ladders.betas + n_offers / (n_offers + _OFFERS_TO_TRUST) * step
        self.ladders = Ladders(ladders.chains.take(ladders.members.ravel(), rng), betas)


class Stratified:
    """Weighted chains in each of some separate clusters, as ``stratified_chains.py`` describes."""

    def __init__(
        self,
        trainer: Trainer,
        start: Model,
        modes: Modes,
        plan: Plan,
        state: State,
        rng: np.random.Generator,
    ) -> None:
        self.trainer = trainer
        self.plan = plan
        self.base = state.get("ladder_base", start.base)
        self.unmeasured = state.get("unmeasured", 0)  # sweeps since the shares were last measured
        quotas = count_chains(modes, plan.n_chains)
        self.n_chains = n_chains = quotas.sum()
        if len(state.get("log_shares", ())) == n_chains:
            states = state["chains"]
            log_shares = state["log_shares"]
        else:
            fields = np.tile(start.base, (n_chains, 1))
            if "chains" in state:  # a trained model's shares are unknown, and must be measured
                self.unmeasured = _SWEEPS_TO_MEASURE
                means = modes.means[allot_chains(modes.shares, n_chains)]
                fields[:, : means.shape[1]] = start.visible.fields_at(means)
            states = start.visible.with_bits(start.n_hidden).draw(fields, rng)
            log_shares = np.full(n_chains, -np.log(n_chains))
        chains = trainer.population(n_chains, rng, states, self.base[None])
        self.stratified = StratifiedChains(modes, quotas, chains, log_shares)

    def _sweep(self, rng: np.random.Generator, workers: Workers) -> None:
        stratified = self.stratified
        if self.unmeasured >= _SWEEPS_TO_MEASURE:
            states = stratified.measure_shares(self.trainer.model(), rng, workers)
            stratified.chains = self.trainer.population(len(states), rng, states, self.base[None])
            self.unmeasured = 0
        # The two log weights of each update cost about a sweep each.
        self.unmeasured += self.n_chains * (self.plan.n_sweeps + 2)
        stratified.sweep(self.plan.n_sweeps, rng, workers)

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        stratified = self.stratified
        stratified.chains.reseed(rng)
        rows = block.values
        if block.labels is not None:
            rows = with_labels(rows, block.labels, self.plan.n_classes)
        strata = stratified.modes.stratum_of(rows)
        for batch, rate in enumerate(rates[:, None]):
            own = slice(*block.bounds[batch : batch + 2])
            batch_shares = np.bincount(strata[own], block.shares[own], stratified.modes.n_strata)
            self._sweep(rng, workers)
            shares = stratified.gradient_weights(batch_shares)
            chains = stratified.chains
            self.trainer.ascend(block.batch(batch), rate, chains, shares, 0, rng, workers)
            if not is_finite(self.trainer):
                return
            stratified.follow_update(workers)

    def restart(
        self, due: np.ndarray, rows: WeightedRows, rng: np.random.Generator, workers: Workers
    ) -> None:
        """A chain gets a row of its own stratum, so that no share changes."""
        stratified = self.stratified
        alike = stratified.strata[due, None] == stratified.modes.stratum_of(rows.values)
        # The earliest of these random times falls to each row as often as its share says.
        times = rng.exponential(size=alike.shape) / rows.shares
        chosen = np.where(alike, times, np.inf).argmin(axis=1)
        has_row = alike.any(axis=1)
        if has_row.any():
            states = states_at(self.trainer, rows.values[chosen[has_row]], self.base, rng, workers)
            stratified.chains.put(due[has_row], states)

    def state(self) -> State:
        return {
            "ladder_base": self.base,
            "unmeasured": self.unmeasured,
            "log_shares": self.stratified.log_shares,
            "chains": self.stratified.chains.states(),
        }


def free_phase(
    trainer: Trainer, start: Model, plan: Plan, state: State, rng: np.random.Generator
) -> FreePhase:
    if plan.weighs_strata and start.modes and start.modes.n_strata > 1:
        return Stratified(trainer, start, start.modes, plan, state, rng)
    if plan.solver == "tempering":
        return Tempered(trainer, start, plan, state, rng)
    return Persistent(trainer, start, plan, state, rng)
