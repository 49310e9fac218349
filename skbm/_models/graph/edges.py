"""The edges that a machine may learn, each listed once."""

import copy

import numpy as np
from scipy import sparse

from skbm._models.graph.graph import Graph


class Edges:
    def __init__(self, first: np.ndarray, second: np.ndarray, n_visible: int, n_units: int) -> None:
        self.first = first.astype(np.int32)
        self.second = second.astype(np.int32)
        self.n_visible = n_visible
        self.n_units = n_units
        ends = np.concatenate([self.first, self.second]), np.concatenate([self.second, self.first])
        numbers = np.tile(np.arange(len(first)), 2)
        self._pattern = sparse.csr_array((numbers, ends), shape=(n_units, n_units))
        self._pattern.sort_indices()
        self.numbers = self._pattern.data.astype(np.int32)  # the edge at each entry of a matrix

    def __len__(self) -> int:
        return len(self.first)

    def matrix(self, weights: np.ndarray) -> sparse.csr_array:
        matrix = copy.copy(self._pattern)
        matrix.data = weights.astype(np.float64).take(self.numbers)
        return matrix

    def weights_in(self, graph: Graph) -> np.ndarray:
        return graph.matrix[self.first, self.second] if len(self) else np.zeros(0)
