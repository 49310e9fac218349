"""The direct edges between visible columns, laid out for ``vector/couplings.h``.

Each row of the couplings keeps only its blocks of PAD scores that hold an edge. A block costs one
vector's work, so a sparse row is as fast as a list of edges, and a full one as a dense row.
Where every unit is a coupled bit, the chains sweep in lanes instead; see ``vector/coupled_lanes.h``.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from skbm._kernels.isa cimport BITS, CATEGORIES, GROUP, LEVELS, MOST_CURVES, PAD, Run, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded, round_up

RUN_KINDS = BITS, CATEGORIES, LEVELS
CURVES_LIMIT = MOST_CURVES


@cython.final
cdef class CouplingKernels:
    """``runs`` has a row for each ``Run``. ``entries`` are rows, columns and values."""

    def __init__(self, const int32_t[:, ::1] runs, curves, own, int64_t n_scores, entries):
        self.n_units, self.width = len(own), round_up(len(own))
        self.in_lanes = runs[0, 0] == BITS and runs[0, 2] == self.n_units and not np.any(own)
        self.block_size = 1 if self.in_lanes else PAD
        self.table.stride = self.width + PAD
        self.table.width = round_up(n_scores) + PAD
        self.held_width = 2 * self.table.width

        rows, columns, values = entries
        self.keys = self._shared_by_curves(np.unique(self._keys(rows, columns)), np.asarray(runs))
        self.blocks = blocks = aligned_zeros((len(self.keys) + 1) * self.block_size)
        blocks[self.slots(rows, columns)] = values
        owners, places = np.divmod(self.keys, self.table.width)
        cdef const int64_t[::1] start = np.searchsorted(owners, np.arange(self.table.width + 1))
        cdef const int32_t[::1] block_places = np.append(places, 0).astype(np.int32)
        cdef const float[:, ::1] padded_curves = padded(curves, len(curves), self.table.stride)
        cdef const float[::1] padded_own = padded(own, self.table.stride)

        self.arrays = runs, start, block_places, padded_curves, padded_own
        self.table.n_runs, self.table.runs = runs.shape[0], <const Run *>&runs[0, 0]
        self.table.curves, self.table.own = &padded_curves[0, 0], &padded_own[0]
        self.table.start, self.table.places = &start[0], &block_places[0]
        self.table.blocks = &self.blocks[0]

    def _keys(self, rows, columns):
        """Of the blocks that hold these entries, in the order in which they are stored."""
        return rows.astype(np.int64) * self.table.width + columns // self.block_size * self.block_size

    def _shared_by_curves(self, keys, runs):
        """With more blocks, so that all the scores of an ordered column have the same ones."""
        firsts, counts = np.arange(self.table.width), np.ones(self.table.width, int)
        for kind, _, _, first, count in runs.tolist():
            if kind == LEVELS:
                firsts[first : first + count], counts[first : first + count] = first, count
        rows, places = np.divmod(keys, self.table.width)
        ranks = np.minimum(np.arange(counts.max())[:, None], counts[rows] - 1)
        return np.unique((firsts[rows] + ranks) * self.table.width + places)

    def slots(self, rows, columns):
        """Where these entries lie in ``blocks``."""
        blocks = np.searchsorted(self.keys, self._keys(rows, columns))
        return blocks * self.block_size + columns % self.block_size

    cdef int64_t memory_size(self, int64_t n_rows) noexcept nogil:
        """In floats. Lanes need the states, the pulls, and rows on their way to or from those."""
        return 3 * GROUP * self.width if self.in_lanes else n_rows * self.held_width

    cdef void hold(self, const float *rows, int64_t n_rows, float *memory) noexcept nogil:
        """Keeps what a sweep needs of the rows' states, which their fields will overwrite."""
        cdef int64_t r, n_spare = -n_rows & (PAD - 1)
        cdef float *staged = memory + 2 * GROUP * self.width
        if not self.in_lanes:
            for r in range(n_rows):
                simd.read_coupled(&self.table, rows + r * self.width, memory + r * self.held_width)
            return
        if n_spare:  # the transpose reads whole strips of rows
            memcpy(staged, rows, n_rows * self.width * sizeof(float))
            memset(staged + n_rows * self.width, 0, n_spare * self.width * sizeof(float))
            rows = staged
        simd.rows_to_lanes(rows, n_rows, self.width, memory)

    cdef void energies(self, const float *rows, int64_t n_rows, float *memory, double *out) noexcept nogil:
        """Of rows that ``memory`` holds."""
        cdef int64_t r, unit, n_scores = self.table.width
        cdef float *pulls = memory + GROUP * self.width
        cdef const float *held
        cdef double[GROUP] pairs
        memset(pairs, 0, sizeof(pairs))
        if self.in_lanes:
            simd.pull_lanes(&self.table, n_rows, memory, pulls, NULL)
            for unit in range(self.n_units):
                for r in range(n_rows):
                    pairs[r] += memory[unit * GROUP + r] * pulls[unit * GROUP + r]
        for r in range(n_rows):
            if not self.in_lanes:
                held = memory + r * self.held_width
                pairs[r] = simd.dot32(held, held + n_scores, n_scores)
            out[r] = -pairs[r] / 2 - simd.dot32(rows + r * self.width, self.table.own, self.width)
