"""Block sweeps of a restricted machine: a product with a state is a sum of its active rows.

A chain at inverse temperature beta follows the model that lies that fraction of the way from
its base, which is independent units. ``betas == NULL`` means 1 for every row.
"""

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from skbm._kernels.isa cimport PAD, RNG_WORDS, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded, round_up, row_stride

cdef int64_t LIFETIME = 16  # sweeps for which a product is corrected, and its rounding builds up


cdef struct Side:  # one orientation of the weights
    const float *matrix
    const float *bias
    int64_t n_units, width, n_fields, stride


cdef float *floats(array) except? NULL:
    if array is None:
        return NULL
    cdef float[::1] flat = array.reshape(-1)
    return &flat[0]


cdef class Chains:
    """Each chain has its own random stream, which the owner seeds. ``bases`` has padded rows."""

    def __init__(self, Weights weights, int64_t n, bint clamped=False, bases=None):
        self.visible_width, self.hidden_width = weights.visible_width, weights.hidden_width
        self.visible = aligned_zeros(n, self.visible_width)
        self.fields, self.hidden = aligned_zeros(2, n, self.hidden_width)
        self.known = aligned_zeros(n, self.visible_width) if clamped else None
        self.streams = np.zeros((n, RNG_WORDS), np.uint32)
        self.bases, self.base_of = bases, np.zeros(n, np.int32)
        cdef uint32_t[:, ::1] rng = self.streams
        cdef int32_t[::1] base_of = self.base_of
        self.whole = Span(n, floats(self.visible), floats(self.fields), floats(self.hidden),
                          &rng[0, 0], floats(self.known), floats(bases), &base_of[0], NULL)

    cdef Span span(self, int64_t first, int64_t n) noexcept nogil:
        cdef Span rows = self.whole
        rows.n = n
        rows.visible += first * self.visible_width
        rows.fields += first * self.hidden_width
        rows.hidden += first * self.hidden_width
        rows.rng += first * RNG_WORDS
        rows.base_of += first
        if rows.known != NULL:
            rows.known += first * self.visible_width
        return rows


cdef class Scratch:
    """One thread's working memory, for spans of up to ``n_rows``."""

    def __init__(self, Weights weights, int64_t n_rows=CHUNK):
        assert n_rows <= CHUNK
        cdef int64_t width = max(weights.visible_width, weights.hidden_width), size = n_rows * width
        self.memory = <char *>malloc((3 * width + 5 * size + PAD) * sizeof(float))
        if self.memory == NULL:
            raise MemoryError
        self.row = <float *>(self.memory + (-<size_t>self.memory) % (PAD * sizeof(float)))
        memset(self.row, 0, 3 * width * sizeof(float))
        self.noise, self.zeros = self.row + width, self.row + 2 * width
        self.value = self.row + 3 * width
        self.index = <int32_t *>(self.value + size)
        self.products[0] = Product(self.value + 2 * size, NULL, 0)
        self.products[1] = Product(self.value + 3 * size, self.value + 4 * size, 0)

    def __dealloc__(self):
        free(self.memory)

    cdef Span follow(self, Span rows) noexcept nogil:
        """The same rows, whose sweeps will reuse each other's sums. The weights must hold still."""
        self.products[0].age = self.products[1].age = 0
        self.products[0].fields = rows.fields  # the visible fields need a copy: draws replace them
        rows.products = self.products
        return rows


cdef void multiply(Side side, const float *states, int64_t n_rows, float *fields, Product *last,
                   Scratch scratch) noexcept nogil:
    """fields = bias + states @ matrix. A row that has changed little since ``last`` adds its changes."""
    cdef int64_t r, count = 0
    cdef const float *row
    cdef float *sums = fields if last == NULL else last.fields
    for r in range(n_rows):
        row = states + r * side.width
        if last != NULL:
            if last.age % LIFETIME == 0:
                memcpy(last.states + r * side.width, row, side.width * sizeof(float))
            if last.age % LIFETIME and simd.catch_up(row, side.width, last.states + r * side.width,
                                                     scratch.row):
                row = scratch.row
            else:
                memcpy(sums + r * side.n_fields, side.bias, side.n_fields * sizeof(float))
        count += simd.nonzeros32(row, side.n_units, scratch.index + count, scratch.value + count)
        scratch.start[r + 1] = count
    simd.add_rows32(side.matrix, side.stride, side.n_fields, scratch.start, scratch.index,
                    scratch.value, n_rows, side.bias if last == NULL else NULL, sums, side.n_fields)
    if sums != fields:
        memcpy(fields, sums, n_rows * side.n_fields * sizeof(float))
    if last != NULL:
        last.age += 1


cdef class Weights:
    """Float32 copies of a (visible, hidden) matrix in both orientations, and of the biases."""

    def __init__(self, matrix, visible_bias, hidden_bias, UnitKernels units):
        self.n_visible, self.n_hidden = self.shape = matrix.shape
        self.visible_width, self.hidden_width = round_up(self.n_visible), round_up(self.n_hidden)
        self.visible_stride = row_stride(self.n_visible)
        self.hidden_stride = row_stride(self.n_hidden)
        assert units.width == self.visible_width
        self.units = units
        self.matrix = padded(matrix, self.visible_width, self.hidden_stride)
        self.transposed = padded(matrix.T, self.hidden_width, self.visible_stride)
        self.visible_bias = padded(visible_bias, self.visible_width)
        self.hidden_bias = padded(hidden_bias, self.hidden_width)
        self.W, self.Wt = floats(self.matrix), floats(self.transposed)
        self.a, self.b = floats(self.visible_bias), floats(self.hidden_bias)

    cdef void up(self, Span rows, Scratch scratch) noexcept nogil:
        """fields = b + visible @ W"""
        cdef Side side = Side(self.W, self.b, self.n_visible, self.visible_width, self.hidden_width,
                              self.hidden_stride)
        multiply(side, rows.visible, rows.n, rows.fields, rows.products, scratch)

    cdef void down(self, Span rows, Scratch scratch) noexcept nogil:
        """visible = a + hidden @ W', the visible units' fields."""
        cdef Side side = Side(self.Wt, self.a, self.n_hidden, self.hidden_width, self.visible_width,
                              self.visible_stride)
        multiply(side, rows.hidden, rows.n, rows.visible,
                 NULL if rows.products == NULL else rows.products + 1, scratch)

    cdef const float *base(self, Span rows, int64_t r) noexcept nogil:
        return rows.bases + rows.base_of[r] * (self.visible_width + self.hidden_width)

    cdef void draw_hidden(self, Span rows, const float *betas) noexcept nogil:
        cdef int64_t r, width = self.hidden_width
        cdef float *fields
        for r in range(rows.n):
            fields = rows.fields + r * width
            if betas != NULL:
                simd.blend(fields, self.base(rows, r) + self.visible_width, betas[r], width,
                           rows.hidden + r * width)
                fields = rows.hidden + r * width
            simd.draw_bits(fields, rows.rng + r * RNG_WORDS, width, rows.hidden + r * width)

    cdef void draw_visible(self, Span rows, const float *betas, Scratch scratch) noexcept nogil:
        """Replaces the fields that ``down`` left by a draw."""
        cdef int64_t r, width = self.visible_width
        cdef float *row
        for r in range(rows.n):
            row = rows.visible + r * width
            if betas != NULL:
                simd.blend(row, self.base(rows, r), betas[r], width, row)
            self.units.draw(row, rows.rng + r * RNG_WORDS, scratch.row, scratch.noise)
            if rows.known != NULL:
                simd.restore(rows.known + r * width, width, row)

    cdef void sweep(self, Span rows, const float *betas, Scratch scratch) noexcept nogil:
        """Starts from the hidden units' fields, and ends with those of the new visible units."""
        self.draw_hidden(rows, betas)
        self.down(rows, scratch)
        self.draw_visible(rows, betas, scratch)
        self.up(rows, scratch)

    cdef double log_weight(self, Span rows, int64_t r, float beta, Scratch scratch) noexcept nogil:
        """-F(v) at ``beta``, less the units' own energies, which are the same at every beta."""
        cdef float *visible = rows.visible + r * self.visible_width
        cdef const float *base = self.base(rows, r)
        simd.blend(rows.fields + r * self.hidden_width, base + self.visible_width, beta,
                   self.hidden_width, scratch.row)
        return (
            simd.softplus_sum32(scratch.row, 1, scratch.zeros, self.n_hidden)
            + beta * <double>simd.dot32(visible, self.a, self.visible_width)
            + (1 - <double>beta) * simd.dot32(visible, base, self.visible_width)
        )
