"""A network of 0/1 units, in the arrays that the kernels read."""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from skbm._kernels import layout
from skbm._kernels.sweeps import Sweeper
from skbm._utils.threads import SERIAL, Workers


class Graph:
    """E(s) = offset - s'Ws / 2 - b's, for a symmetric CSR matrix W with sorted indices."""

    def __init__(
        self,
        matrix: sparse.csr_array,
        biases: np.ndarray,
        offset: float = 0.0,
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
        self.group_cost = 50.0 * self.n_units + 2.5 * len(self.index) + 100  # of a sweep in lanes
        self.rescale()

    def rescale(self) -> None:
        """Derives what the kernels read. Call it after changing the weights in place."""
        # A power of two brings any scale of weights into float32 without rounding them further.
        largest_weight = max(self.weights.max(initial=0), -self.weights.min(initial=0))
        largest_bias = abs(self.biases).max(initial=0)
        self.scale = math.ldexp(0.5, math.frexp(max(largest_weight, largest_bias))[1])
        self.scaled_weights = (self.weights / self.scale).astype(np.float32)
        self.scaled_biases = (self.biases / self.scale).astype(np.float32)
        arrays = self.start, self.index, self.weights, self.biases
        scaled = self.scaled_weights, self.scaled_biases, self.scale
        self.sweeper = Sweeper(*arrays, *scaled, self.stride)
        # The error of a float32 field, whose terms add up as random signs would.
        reach = largest_bias + largest_weight * math.sqrt(np.diff(self.start).max(initial=0))
        self.rounding = float(reach) * 2**-24
        vars(self).pop("scaled_matrix", None)

    @cached_property
    def scaled_matrix(self) -> np.ndarray:
        dense = layout.aligned_zeros(self.width, self.stride)
        rows = sparse.csr_array(
            (self.scaled_weights, self.matrix.indices, self.matrix.indptr),
            shape=(self.n_units, self.stride),
        )
        rows.toarray(out=dense[: self.n_units])
        return dense

    def word_terms(
        self, words: np.ndarray, lane_bases: np.ndarray | None, workers: Workers
    ) -> np.ndarray:
        """A row of float64 energies and one of base . s, for bit-packed states and spare lanes."""
        energies = np.empty((len(words), layout.GROUP))
        base_terms = np.zeros(energies.shape, np.float32)

        def sum_groups(groups: slice) -> None:
            bases = None if lane_bases is None else lane_bases[groups]
            outputs = energies[groups].ravel(), base_terms[groups].ravel()
            self.sweeper.energies(words[groups], bases, *outputs)

        workers.map(sum_groups, workers.share(len(words), self.group_cost))
        return np.array([energies.ravel() + self.offset, base_terms.ravel()])

    def energies(self, bits: np.ndarray) -> np.ndarray:
        return self.word_terms(layout.pack(bits), None, SERIAL)[0, : len(bits)]

    def given(self, clamp: np.ndarray) -> "Graph":
        """The network of the units that are NaN in ``clamp``, with the same energies."""
        free = np.isnan(clamp)
        known = np.where(free, 0, clamp)
        fields = self.matrix @ known
        offset = self.offset - known @ (fields / 2 + self.biases)
        return Graph(self.matrix[free][:, free], (self.biases + fields)[free], offset)
