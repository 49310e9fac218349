"""What the loop needs from the weights of a graph or of layers, while they are in training."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from skbm._models.interface import Model, Population
from skbm._models.modes import Modes
from skbm._training.dataset import Block, Dataset
from skbm._training.plan import Plan
from skbm._utils.threads import Workers

State = dict[str, Any]  # numbers and arrays alone, so that it pickles without private classes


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


class Trainer(Protocol):
    """Weights in training, with the optimiser's moments. It ascends the centred gradient."""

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
        """For each batch: a clamped phase, sweeps of the chains, and a step. Shares add to 1."""

    def model(self) -> Model:
        """A copy of the weights as they stand."""

    def state(self) -> State: ...

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row's cross-entropy when its known cells are predicted from the other units."""


def is_finite(trainer: Trainer) -> bool:
    # Centring adds every change of a weight to a bias, so the biases tell.
    return bool((abs(trainer.biases) < 1e15).all())
