"""What a run needs from the weights of a graph or of layers, while they are in training.

Every trainer ascends the centred gradient (Montavon and Mueller 2012). With the units' means m, the
energy is rewritten in s - m. A weight's gradient then loses m_i g_j + m_j g_i, where g is the
biases' gradient, and its step moves the plain biases too.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import logit

from skbm._models.interface import Model, Population
from skbm._models.modes import Modes
from skbm._training.dataset import Block, Dataset
from skbm._training.memory import State
from skbm._training.plan import Plan
from skbm._utils.threads import Workers

MEAN_UPDATE = 0.05  # the hidden units' running means cover some 20 batches


class Start(NamedTuple):
    """What a trainer is made from. ``earlier`` is a model to continue, with its ``state``."""

    dataset: Dataset
    visible_base: np.ndarray
    modes: Modes
    plan: Plan
    earlier: Any
    state: State
    rng: np.random.Generator
    workers: Workers

    @property
    def continued_base(self) -> np.ndarray:
        """The earlier model's base, with the visible units at the rates of these rows."""
        return np.append(self.visible_base, self.earlier.base[len(self.visible_base) :])


class Trainer(Protocol):
    """Weights in training, with the optimiser's moments."""

    @property
    def biases(self) -> np.ndarray: ...

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None,
        bases: np.ndarray,
        clamp: np.ndarray | None = None,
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
        """Makes a clamped phase, sweeps and a step for each batch. The shares add up to 1."""

    def model(self) -> Model:
        """A copy of the weights as they stand."""

    def state(self) -> State: ...

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row's cross-entropy when its known cells are predicted from the other units."""


def base_fields(means: np.ndarray) -> np.ndarray:
    """Fields of independent bits with nearly these means, clipped so that AIS can flip them."""
    return logit(means.astype(np.float64).clip(1e-3, 1 - 1e-3))


def is_finite(trainer: Trainer) -> bool:
    # Centring adds every change of a weight to a bias, so it is enough to check the biases.
    return bool((abs(trainer.biases) < 1e15).all())
