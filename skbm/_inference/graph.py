"""A network of 0/1 units, in the arrays that the kernels read."""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from skbm._kernels import layout
from skbm._kernels.sweeps import Sweeper
from skbm._utils.threads import SERIAL, Workers


class Graph:
    """E(s) = offset - s'Ws / 2 - b's, for a symmetric CSR matrix W with sorted indices.

    ``base`` holds log-odds that temperature leaves alone: chains at T follow
    exp(-E(s) / T + base's). Annealed importance sampling starts from them.
    """

    def __init__(
        self,
        matrix: sparse.csr_array,
        biases: np.ndarray,
        offset: float = 0.0,
        base: np.ndarray | None = None,
    ) -> None:
        self.matrix = matrix
        self.biases = np.ascontiguousarray(biases, np.float64)
        self.offset = offset
        self.n_units = len(biases)
        self.start = np.ascontiguousarray(matrix.indptr, np.int64)
        self.index = np.ascontiguousarray(matrix.indices, np.int32)
        self.weights = np.ascontiguousarray(matrix.data, np.float64)
        self.width = layout.word_width(self.n_units)
        self.stride = layout.row_stride(self.width)
        self.padded_base = np.zeros(self.width, np.float32)
        self.padded_base[: self.n_units] = 0 if base is None else base

        # A power of two brings any scale of weights into float32 without rounding them further.
        largest = max(
            self.weights.max(initial=0),
            -self.weights.min(initial=0),
            abs(self.biases).max(initial=0),
        )
        self.scale = math.ldexp(0.5, math.frexp(largest)[1])
        self.scaled_weights = (self.weights / self.scale).astype(np.float32)
        self.scaled_biases = (self.biases / self.scale).astype(np.float32)

    @cached_property
    def scaled_matrix(self) -> np.ndarray:
        dense = layout.aligned_zeros(self.width, self.stride)
        rows = sparse.csr_array(
            (self.scaled_weights, self.matrix.indices, self.matrix.indptr),
            shape=(self.n_units, self.stride),
        )
        rows.toarray(out=dense[: self.n_units])
        return dense

    @property
    def group_cost(self) -> float:
        """Rough cycles for one sweep of a group of chains in lanes."""
        return 50.0 * self.n_units + 2.5 * len(self.index) + 100

    def word_energies(self, words: np.ndarray, workers: Workers = SERIAL) -> np.ndarray:
        """Float64 energies of bit-packed states, spare lanes included."""
        sweeper = Sweeper(self)
        out = np.empty((len(words), layout.GROUP))
        workers.map(
            lambda groups: sweeper.energies(words[groups], out[groups].reshape(-1)),
            workers.share(len(words), self.group_cost),
        )
        return out.reshape(-1) + self.offset

    def energies(self, bits: np.ndarray) -> np.ndarray:
        return self.word_energies(layout.pack(bits))[: len(bits)]

    def given(self, clamp: np.ndarray) -> "Graph":
        """The network of the units that are NaN in ``clamp``, with the same energies."""
        free = np.isnan(clamp)
        known = np.where(free, 0, clamp)
        fields = self.matrix @ known
        offset = self.offset - known @ (fields / 2 + self.biases)
        return Graph(self.matrix[free][:, free], (self.biases + fields)[free], offset)
