"""Mean field among the columns that direct edges join; see ``_models/units/lateral.py``."""

from libc.math cimport exp
from libc.stdint cimport int64_t, uint8_t

import numpy as np


cdef class Rows:
    """A CSR matrix."""

    cdef const int64_t[::1] start, index
    cdef const double[::1] value

    def __init__(self, matrix):
        self.start, self.index = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        self.value = np.ascontiguousarray(matrix.data, np.float64)


cdef void column_means(const double *fields, int64_t size, bint is_bit, double *out) noexcept nogil:
    cdef int64_t k
    cdef double peak = 0 if is_bit else fields[0]
    for k in range(size):
        peak = max(peak, fields[k])
    cdef double total = exp(-peak) if is_bit else 0
    for k in range(size):
        out[k] = exp(fields[k] - peak)
        total += out[k]
    for k in range(size):
        out[k] /= total


cdef class Settler:
    """``columns`` has a row for each coupled one: its first unit, its size, and 1 if it is a bit."""

    cdef const int64_t[:, ::1] columns
    cdef Rows scores, between

    def __init__(self, const int64_t[:, ::1] columns, scores, between):
        self.columns, self.scores, self.between = columns, Rows(scores), Rows(between)

    def settle(self, const double[:, ::1] fields, double[:, ::1] means, const uint8_t[:, ::1] free,
               int64_t n_passes, double[:, ::1] out):
        """Moves the ``means`` of the free columns in turn, and writes their last fields to ``out``."""
        cdef int64_t r, _, column, first, size
        cdef double[::1] pulls = np.zeros(self.between.start.shape[0])
        cdef double[::1] changes = np.zeros(pulls.shape[0])
        cdef double[::1] new = np.zeros(fields.shape[1])
        with nogil:
            for r in range(fields.shape[0]):
                pulls[:] = 0
                for _ in range(n_passes):
                    for column in range(self.columns.shape[0]):
                        first, size = self.columns[column, 0], self.columns[column, 1]
                        if not free[r, first]:
                            continue
                        self.add_pulls(first, size, &fields[r, 0], &pulls[0], &out[r, 0])
                        column_means(&out[r, first], size, self.columns[column, 2], &new[first])
                        self.move(first, size, &new[0], &means[r, 0], &changes[0], &pulls[0])

    cdef void add_pulls(self, int64_t first, int64_t size, const double *fields, const double *pulls,
                        double *out) noexcept nogil:
        cdef int64_t unit, k
        for unit in range(first, first + size):
            out[unit] = fields[unit]
            for k in range(self.scores.start[unit], self.scores.start[unit + 1]):
                out[unit] += self.scores.value[k] * pulls[self.scores.index[k]]

    cdef void move(self, int64_t first, int64_t size, const double *new, double *means,
                   double *changes, double *pulls) noexcept nogil:
        """``changes`` is working memory for the scores, which it finds and leaves at zero."""
        cdef int64_t unit, k, score, edge
        for unit in range(first, first + size):
            for k in range(self.scores.start[unit], self.scores.start[unit + 1]):
                changes[self.scores.index[k]] += self.scores.value[k] * (new[unit] - means[unit])
            means[unit] = new[unit]
        for k in range(self.scores.start[first], self.scores.start[first + size]):
            score = self.scores.index[k]
            if changes[score]:
                for edge in range(self.between.start[score], self.between.start[score + 1]):
                    pulls[self.between.index[edge]] += changes[score] * self.between.value[edge]
                changes[score] = 0
