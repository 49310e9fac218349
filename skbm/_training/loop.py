"""The epoch loop that every estimator shares."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from skbm._inference.machine import Machine
from skbm._training.fills import Fills
from skbm._training.settings import Settings
from skbm._training.table import Block, Table
from skbm._utils.threads import Workers

State = dict[str, Any]  # numbers and arrays alone, so that it pickles without private classes


class Learner(Protocol):
    """Weights in training, with the optimiser's moments and the solver's chains."""

    settings: Settings
    visible_base: np.ndarray  # the biases of independent units that fit the data

    def update(
        self, block: Block, rates: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        """One step for each batch of the block."""

    def machine(self) -> Machine:
        """A copy of the weights as they stand."""

    def state(self) -> State:
        """A copy of whatever else a later learner needs to carry on exactly."""

    def is_finite(self) -> bool: ...

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row's cross-entropy when its known cells are predicted from the other units."""


class Clock(NamedTuple):
    """A model's age. Each epoch's randomness comes from ``seed`` and the epoch's number alone."""

    seed: int
    epochs: int = 0
    updates: int = 0


class Epoch(NamedTuple):
    number: int  # within this run, from 1
    clock: Clock
    learning_rate: float


def run_epochs(
    learner: Learner, table: Table, settings: Settings, clock: Clock, workers: Workers
) -> Iterator[Epoch]:
    """Trains, and yields after each epoch. The caller stops early by leaving the loop."""
    n_batches = -(-len(table) // settings.batch_size)
    fill = len(table) / (n_batches * settings.batch_size) if settings.decay == "streaming" else 1.0
    fills = None
    if table.has_gaps:
        fills = Fills(
            table, learner.visible_base, np.random.default_rng([clock.seed, clock.epochs, 2])
        )
    for done in range(settings.n_iter):
        rng = np.random.default_rng([clock.seed, clock.epochs])
        batches = np.arange(n_batches)
        updates = clock.updates + batches
        rates = settings.rates((done + batches / n_batches) / settings.n_iter, updates, fill)
        steps = (rates * settings.corrections(updates)).clip(max=1e30).astype(np.float32)
        for block in table.epoch(n_batches, settings.discriminative > 0, rng):
            block, count = fills.lend(block) if fills else block, len(block.bounds) - 1
            learner.update(block, steps[:count], rng, workers)
            if fills:
                fills.take_back(block)
            steps = steps[count:]
            workers.report(count, "update")
            if not learner.is_finite():
                raise ValueError(
                    f"Training diverged in epoch {done + 1}: the weights overflowed. Lower "
                    f"learning_rate (now {settings.learning_rate:g}), or leave it at 'auto'."
                )
        clock = Clock(clock.seed, clock.epochs + 1, clock.updates + n_batches)
        yield Epoch(done + 1, clock, float(rates[0]))
