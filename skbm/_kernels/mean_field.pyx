"""Mean field in a deep machine, whose even hidden layers follow its inputs on the visible side.

Most means soon stop moving, so a unit passes on its change only once that exceeds a tolerance.
"""

from libc.string cimport memcpy, memset

from skbm._kernels.blocks cimport CHUNK, Chains
from skbm._kernels.isa cimport PAD, simd


cdef void relax(Weights weights, Span rows, int64_t n_inputs, const float *usual, int n_passes,
                float tolerance, Scratch scratch) noexcept nogil:
    """Writes the means of the visible units past ``n_inputs``, which start from ``usual``."""
    cdef int64_t first = n_inputs // PAD * PAD, n_hidden = weights.hidden_width, r, count
    cdef int64_t width = weights.visible_width, n_deep = weights.n_visible - n_inputs
    cdef float *deep_fields = scratch.products[0].fields
    cdef float *resting = scratch.noise
    cdef int step
    for r in range(rows.n):
        memset(rows.visible + r * width + n_inputs, 0, n_deep * sizeof(float))
        memcpy(deep_fields + r * width, weights.a, width * sizeof(float))
    memset(rows.hidden, 0, rows.n * n_hidden * sizeof(float))
    rows.graded, rows.products = True, NULL
    weights.up(rows, scratch)
    scratch.start[1] = simd.nonzeros32(usual + n_inputs, n_deep, scratch.index, scratch.value)
    simd.add_rows32(weights.W + n_inputs * weights.hidden_stride, weights.hidden_stride, n_hidden,
                    scratch.start, scratch.index, scratch.value, 1, scratch.zeros, resting, n_hidden)
    for step in range(n_passes):
        count = 0
        for r in range(rows.n):
            simd.move_means(rows.fields + r * n_hidden, scratch.zeros if step else resting,
                            weights.n_hidden, tolerance, rows.hidden + r * n_hidden, scratch.row)
            count += simd.nonzeros32(scratch.row, weights.n_hidden, scratch.index + count, scratch.value + count)
            scratch.start[r + 1] = count
        if step > 1 and not count:
            break
        simd.add_rows32(weights.Wt + first, weights.visible_stride, width - first, scratch.start,
                        scratch.index, scratch.value, rows.n, NULL, deep_fields + first, width)
        count = 0
        for r in range(rows.n):
            simd.move_means(deep_fields + r * width + n_inputs, scratch.zeros, n_deep, tolerance,
                            rows.visible + r * width + n_inputs, scratch.row)
            count += simd.nonzeros32(scratch.row, n_deep, scratch.index + count, scratch.value + count)
            scratch.start[r + 1] = count
        simd.add_rows32(weights.W + n_inputs * weights.hidden_stride, weights.hidden_stride, n_hidden,
                        scratch.start, scratch.index, scratch.value, rows.n, NULL, rows.fields, n_hidden)


def infer(Weights weights, Chains chains, int64_t n_inputs, const float[::1] usual, int n_passes,
          float tolerance):
    cdef Scratch scratch = Scratch(weights, min(chains.whole.n, <int64_t>CHUNK))
    cdef int64_t first = 0
    with nogil:
        while first < chains.whole.n:
            relax(weights, chains.span(first, min(chains.whole.n - first, <int64_t>CHUNK)), n_inputs,
                  &usual[0], n_passes, tolerance, scratch)
            first += CHUNK
