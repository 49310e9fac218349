"""Deterministic sums behind features and scores. Each row's result depends on that row alone."""

from cython cimport floating
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from skbm._kernels.isa cimport GROUP, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros


def nonzeros(const floating[:, ::1] rows):
    """The CSR arrays of dense rows."""
    cdef Py_ssize_t r, n = rows.shape[1]
    starts = np.zeros(rows.shape[0] + 1, np.int64)
    indices = np.empty(rows.shape[0] * n, np.int32)
    values = np.empty(rows.shape[0] * n, np.float32 if floating is float else np.float64)
    cdef int64_t[::1] start = starts
    cdef int32_t[::1] index = indices
    cdef floating[::1] value = values
    cdef int64_t count = 0
    with nogil:
        for r in range(rows.shape[0]):
            if floating is float:
                count += simd.nonzeros32(&rows[r, 0], n, &index[count], &value[count])
            else:
                count += simd.nonzeros64(&rows[r, 0], n, &index[count], &value[count])
            start[r + 1] = count
    return starts, indices, values


def add_rows(
    const floating[:, ::1] matrix,
    const floating[::1] bias,               # or None, to add to what `out` holds
    const int64_t[::1] start,
    const int32_t[::1] index,
    const floating[::1] value,
    floating[:, ::1] out,
):
    """out = bias + CSR rows @ matrix, over out's padded width."""
    cdef const floating *first = NULL
    if bias is not None:
        first = &bias[0]
    with nogil:
        if floating is float:
            simd.add_rows32(&matrix[0, 0], matrix.shape[1], out.shape[1], &start[0], &index[0],
                            &value[0], out.shape[0], first, &out[0, 0], out.shape[1])
        else:
            simd.add_rows64(&matrix[0, 0], matrix.shape[1], out.shape[1], &start[0], &index[0],
                            &value[0], out.shape[0], first, &out[0, 0], out.shape[1])


def sigmoid(const floating[:, ::1] fields, floating[:, ::1] out):
    cdef Py_ssize_t r
    with nogil:
        for r in range(out.shape[0]):
            if floating is float:
                simd.sigmoid32(&fields[r, 0], out.shape[1], &out[r, 0])
            else:
                simd.sigmoid64(&fields[r, 0], out.shape[1], &out[r, 0])


def softplus_sums(const double[:, ::1] fields, int64_t n, const double[:, ::1] shifts,
                  const double[:, :] scales):
    """out[r, k] = sum over j < n of softplus(fields[r, j] + scales[r, k] * shifts[k, j])."""
    cdef Py_ssize_t r, k
    result = np.empty((scales.shape[0], scales.shape[1]))
    cdef double[:, ::1] out = result
    with nogil:
        for k in range(out.shape[1]):
            for r in range(out.shape[0]):
                out[r, k] = simd.softplus_sum64(&shifts[k, 0], scales[r, k], &fields[r, 0], n)
    return result


def sum_states(
    const double[:, ::1] couplings,         # (listed unit, summed units then listed units)
    const double[:, ::1] biases,            # (problem, the same columns)
    int64_t n_summed,
    int64_t first,
    int64_t count,
    double[:, ::1] means,                   # out, or None: like biases
):
    """Log of the sum of exp(-E) over ``count`` states of the listed units, for each problem.

    The summed units share no edge, so each contributes a softplus. The listed units follow a
    Gray code, so that a new state costs one row of ``couplings``.
    """
    cdef Py_ssize_t n_listed = couplings.shape[0], width = biases.shape[1], r, j
    cdef double[:, ::1] scratch = aligned_zeros(3, width, dtype=np.float64)
    cdef double *fields = &scratch[0, 0]
    cdef double *zeros = &scratch[1, 0]
    cdef double *chances = &scratch[2, 0]
    cdef int64_t step, state, flips
    cdef int64_t[2] one_entry = [0, 1]
    cdef int32_t unit
    cdef double change, listed_part, log_weight, peak, total, weight
    result = np.empty(biases.shape[0])
    cdef double[::1] out = result
    with nogil:
        for r in range(biases.shape[0]):
            memcpy(fields, &biases[r, 0], width * sizeof(double))
            state, listed_part, peak, total = 0, 0, -INFINITY, 0
            for step in range(first, first + count):
                flips, unit = state ^ step ^ (step >> 1), 0
                state ^= flips
                while flips:
                    if flips & 1:
                        change = 2 * (state >> unit & 1) - 1
                        listed_part += change * fields[n_summed + unit]
                        simd.add_rows64(&couplings[0, 0], width, width, one_entry, &unit, &change,
                                        1, NULL, fields, width)
                    flips >>= 1
                    unit += 1
                log_weight = listed_part + simd.softplus_sum64(fields, 1, zeros, n_summed)
                if log_weight > peak:
                    weight, peak = exp(peak - log_weight), log_weight
                    total *= weight
                    for j in range(0 if means is None else width):
                        means[r, j] *= weight
                weight = exp(log_weight - peak)
                total += weight
                if means is not None:
                    simd.sigmoid64(fields, n_summed, chances)
                    for j in range(n_summed):
                        means[r, j] += weight * chances[j]
                    for j in range(n_listed):
                        means[r, n_summed + j] += weight * (state >> j & 1)
            out[r] = peak + log(total)
            for j in range(0 if means is None else width):
                means[r, j] /= total
    return result


def relax(
    const int64_t[::1] start,
    const int32_t[::1] index,
    const floating[::1] weights,
    const floating[::1] biases,
    const uint32_t[:, ::1] movable,         # (group, unit)
    floating[:, ::1] means,                 # in and out: (unit, row)
    int max_passes,
    double tolerance,
):
    """Sequential mean-field passes over the movable units, until they stop changing."""
    cdef Py_ssize_t g, n = means.shape[0]
    cdef int _
    cdef double change
    with nogil:
        for g in range(movable.shape[0]):
            for _ in range(max_passes):
                if floating is float:
                    change = simd.relax32(&start[0], &index[0], &weights[0], &biases[0], n,
                                          &movable[g, 0], &means[0, g * GROUP], means.shape[1])
                else:
                    change = simd.relax64(&start[0], &index[0], &weights[0], &biases[0], n,
                                          &movable[g, 0], &means[0, g * GROUP], means.shape[1])
                if change <= tolerance:
                    break
