"""The one training loop: a rate that falls to zero, learning curves, and an end that may move."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from skbm._kernels.isa import ADAM_DECAYS
from skbm._training.plan import Plan

Curves = dict[str, list[float]]
_CYCLES_A_MINUTE = 1.5e11
_NOTABLE_BYTES = 2 * 2**30
_NOTABLE_MINUTES = 10


class Horizon(NamedTuple):
    """Epochs: the rate holds until ``cools_at``, and falls linearly to zero at ``ends_at``."""

    cools_at: int
    ends_at: int

    def pace(self, epochs: np.ndarray | int) -> np.ndarray:
        """The share of the rate, after so many epochs."""
        if self.cools_at >= self.ends_at:
            return np.ones_like(epochs, float)
        return np.minimum((self.ends_at - epochs) / (self.ends_at - self.cools_at), 1)


class Learner(Protocol):
    plan: Plan
    check_every: int  # epochs

    def advance(self, done: int, horizon: Horizon) -> float:
        """Makes the epoch after ``done`` others, and returns its first learning rate."""

    def measure(self) -> dict[str, float]:
        """A point for each learning curve."""

    def review(self, done: int, curves: Curves, horizon: Horizon) -> Horizon:
        """The same horizon, or a nearer one."""


class Loop:
    """Iterating trains, an epoch at a time. The caller may stop early by leaving."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.n_iter = 0
        plan = learner.plan
        self.horizon = Horizon(round(plan.n_iter * (1 - plan.cooling)), plan.n_iter)
        self.curves: Curves = defaultdict(list)

    @property
    def is_done(self) -> bool:
        return self.n_iter >= self.horizon.ends_at

    def record(self, rate: float) -> None:
        for name, value in (self.learner.measure() | {"learning_rate": rate}).items():
            self.curves[name].append(value)

    def __iter__(self) -> Iterator[None]:
        while not self.is_done:
            rate = self.learner.advance(self.n_iter, self.horizon)
            self.n_iter += 1
            if self.n_iter % self.learner.check_every == 0 or self.is_done:
                self.record(rate)
                self.horizon = self.learner.review(self.n_iter, self.curves, self.horizon)
            yield

    def run(self) -> "Loop":
        for _ in self:
            pass
        return self


def adam_correction(n_steps: np.ndarray | int) -> np.ndarray:
    """What undoes the bias of Adam's two moments after so many steps, as a factor of the rate."""
    momentum, power = ADAM_DECAYS
    return np.sqrt(1 - np.power(power, n_steps)) / (1 - np.power(momentum, n_steps))


def announce(plan: Plan, cycles: float, n_bytes: float = 0) -> None:
    """Says what a large fit will take, before it takes it."""
    minutes = cycles / _CYCLES_A_MINUTE
    if n_bytes > _NOTABLE_BYTES or (minutes > _NOTABLE_MINUTES and plan.announces_length):
        memory = f"{n_bytes / 2**30:.1f} GiB, and " if n_bytes else ""
        warnings.warn(
            f"This fit takes {memory}up to about {minutes:,.0f} minutes on one thread. Set n_iter "
            "to choose its length, n_jobs to use more threads, or verbose=True to watch it.",
            stacklevel=3,
        )
