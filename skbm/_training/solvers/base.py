"""What a solver supplies."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from skbm._inference.graph import Graph
from skbm._training.edges import Edges
from skbm._training.loop import State
from skbm._training.settings import Settings
from skbm._utils.threads import Workers


class Gradient(NamedTuple):
    """Statistics with the data clamped, less those of the machine running free."""

    edges: np.ndarray  # <s_i s_j>
    biases: np.ndarray  # <s_i>
    data_means: np.ndarray  # <s_i> with the data clamped


class Batch(NamedTuple):
    values: np.ndarray  # NaN at the gaps
    shares: np.ndarray
    filled: np.ndarray | None  # in and out: the values with each gap's current state


class Solver(ABC):
    def __init__(self, edges: Edges, settings: Settings, base: np.ndarray, memory: State) -> None:
        self.edges = edges
        self.settings = settings
        self.base = base
        self.memory = memory  # what outlives an update; its arrays are replaced, never altered

    @abstractmethod
    def gradient(
        self,
        graph: Graph,
        batch: Batch,
        rng: np.random.Generator,
        workers: Workers,
    ) -> Gradient: ...
