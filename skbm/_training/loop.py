"""The epoch loop that every estimator shares."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skbm._training.fills import Fills
from skbm._training.learner import Learner
from skbm._training.table import Table
from skbm._utils.threads import Workers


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
    learner: Learner, table: Table, fills: Fills | None, clock: Clock, workers: Workers
) -> Iterator[Epoch]:
    """Trains, and yields after each epoch. The caller stops early by leaving the loop."""
    settings = learner.settings
    n_batches = -(-len(table) // settings.batch_size)
    fill = len(table) / (n_batches * settings.batch_size) if settings.decay == "streaming" else 1.0
    for done in range(settings.n_iter):
        rng = np.random.default_rng([clock.seed, clock.epochs])
        batches = np.arange(n_batches)
        updates = clock.updates + batches
        pace = settings.pace((done + batches / n_batches) / settings.n_iter, updates, fill)
        rate, steps = settings.learning_rate * pace[0], pace * settings.corrections(updates)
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
        yield Epoch(done + 1, clock, float(rate))
