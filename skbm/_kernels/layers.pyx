"""Block sweeps of a restricted machine: a product with a state is a sum of its active rows.

A chain at inverse temperature beta follows the model that lies that fraction of the way from
independent units with the biases ``a0`` and ``b0``. ``betas == NULL`` means 1 for every row.
"""

from libc.math cimport exp
from libc.string cimport memcpy

from skbm._kernels.isa cimport RNG_WORDS, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded, round_up, row_stride

cdef int64_t LIFETIME = 16  # sweeps for which a product is corrected, and its rounding builds up


cdef struct Side:  # one orientation of the weights
    const float *matrix
    const float *bias
    int64_t n_units, width, n_fields, stride


cdef float *floats(array) except? NULL:
    cdef float[::1] flat = array.reshape(-1)
    return &flat[0]


cdef class Particles:
    """Chains of a restricted machine, each with its own random stream, which the owner seeds."""

    def __init__(self, Layers layers, n, clamped=False):
        self.visible_width, self.hidden_width = layers.visible_width, layers.hidden_width
        self.visible = aligned_zeros(n, self.visible_width)
        self.fields = aligned_zeros(n, self.hidden_width)
        self.hidden = aligned_zeros(n, self.hidden_width)
        self.streams = aligned_zeros(n, RNG_WORDS, dtype=np.uint32)
        cdef uint32_t[:, ::1] rng = self.streams
        self.whole = Span(n, floats(self.visible), floats(self.fields), floats(self.hidden),
                          &rng[0, 0], NULL, layers.b0, NULL)
        if clamped:
            self.known = aligned_zeros(n, self.visible_width)
            self.whole.known = floats(self.known)

    cdef Span span(self, int64_t first, int64_t n) noexcept nogil:
        cdef float *known = self.whole.known
        if known != NULL:
            known += first * self.visible_width
        return Span(
            n,
            self.whole.visible + first * self.visible_width,
            self.whole.fields + first * self.hidden_width,
            self.whole.hidden + first * self.hidden_width,
            self.whole.rng + first * RNG_WORDS,
            known,
            self.whole.base,
            NULL,
        )


cdef class Scratch:
    """One thread's working memory."""

    def __init__(self, Layers layers):
        width = max(layers.visible_width, layers.hidden_width)
        indices = np.empty(CHUNK * width, np.int32)
        values = np.empty(CHUNK * width, np.float32)
        rows = aligned_zeros(3, width)
        visible = aligned_zeros(2, CHUNK, layers.visible_width)
        hidden = aligned_zeros(CHUNK, layers.hidden_width)
        self.arrays = indices, values, rows, visible, hidden
        self.products[0] = Product(floats(visible[0]), NULL, 0)
        self.products[1] = Product(floats(hidden), floats(visible[1]), 0)
        cdef int32_t[::1] index = indices
        self.index, self.value = &index[0], floats(values)
        self.row, self.noise, self.zeros = floats(rows[0]), floats(rows[1]), floats(rows[2])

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
            if (simd.catch_up(row, side.width, last.states + r * side.width, scratch.row)
                    and last.age % LIFETIME):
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


cdef void swap_with_next(float *row, int64_t width, float *spare) noexcept nogil:
    memcpy(spare, row, width * sizeof(float))
    memcpy(row, row + width, width * sizeof(float))
    memcpy(row + width, spare, width * sizeof(float))


cdef class Layers:
    """Float32 copies of the weights, in both orientations."""

    def __init__(self, machine):
        self.n_visible, self.n_hidden = machine.weights.shape
        self.visible_width, self.hidden_width = round_up(self.n_visible), round_up(self.n_hidden)
        self.visible_stride = row_stride(self.n_visible)
        self.hidden_stride = row_stride(self.n_hidden)
        self.weights = padded(machine.weights, self.visible_width, self.hidden_stride)
        self.transposed = padded(machine.weights.T, self.hidden_width, self.visible_stride)
        self.visible_bias = padded(machine.visible_bias, self.visible_width)
        self.hidden_bias = padded(machine.hidden_bias, self.hidden_width)
        self.visible_base = padded(machine.visible_base, self.visible_width)
        self.hidden_base = padded(machine.hidden_base, self.hidden_width)
        self.units = Units(machine.layer)
        self.W, self.Wt = floats(self.weights), floats(self.transposed)
        self.a, self.b = floats(self.visible_bias), floats(self.hidden_bias)
        self.a0, self.b0 = floats(self.visible_base), floats(self.hidden_base)

    cdef void up(self, Span rows, Scratch scratch) noexcept nogil:
        """fields = b + visible @ W"""
        cdef Side side = Side(self.W, self.b, self.n_visible, self.visible_width, self.hidden_width,
                              self.hidden_stride)
        multiply(side, rows.visible, rows.n, rows.fields, rows.products, scratch)

    cdef void draw_hidden(self, Span rows, const float *betas) noexcept nogil:
        cdef int64_t r, width = self.hidden_width
        cdef float *fields
        for r in range(rows.n):
            fields = rows.fields + r * width
            if betas != NULL:
                simd.temper(fields, rows.base, betas[r], width, rows.hidden + r * width)
                fields = rows.hidden + r * width
            simd.draw_bits(fields, rows.rng + r * RNG_WORDS, width, rows.hidden + r * width)

    cdef void down(self, Span rows, Scratch scratch) noexcept nogil:
        """visible = a + hidden @ W', the visible units' fields."""
        cdef Side side = Side(self.Wt, self.a, self.n_hidden, self.hidden_width, self.visible_width,
                              self.visible_stride)
        multiply(side, rows.hidden, rows.n, rows.visible,
                 NULL if rows.products == NULL else rows.products + 1, scratch)

    cdef void settle(self, Span rows, const float *betas, Scratch scratch) noexcept nogil:
        """Replaces the visible units' fields by a draw."""
        cdef int64_t r, width = self.visible_width
        cdef float *row
        for r in range(rows.n):
            row = rows.visible + r * width
            if betas != NULL:
                simd.temper(row, self.a0, betas[r], width, row)
            self.units.draw(row, 1 if betas == NULL else betas[r], rows.rng + r * RNG_WORDS,
                            scratch.row, scratch.noise)
            if rows.known != NULL:
                simd.restore(rows.known + r * width, width, row)

    cdef void draw_visible(self, Span rows, const float *betas, Scratch scratch) noexcept nogil:
        self.down(rows, scratch)
        self.settle(rows, betas, scratch)

    cdef double log_weight(self, Span rows, int64_t r, float beta, Scratch scratch) noexcept nogil:
        """-F(v) at ``beta``, less the part that is the same at every beta."""
        cdef float *visible = rows.visible + r * self.visible_width
        simd.temper(rows.fields + r * self.hidden_width, rows.base, beta, self.hidden_width,
                    scratch.row)
        return simd.softplus_sum32(scratch.row, 1, scratch.zeros, self.n_hidden) + beta * (
            <double>simd.dot32(visible, self.a, self.visible_width)
            - simd.dot32(visible, self.a0, self.visible_width)
            - self.units.quadratic(visible)
        )

    cdef void step(self, Span rows, float before, float beta, double *log_weights,
                   Scratch scratch) noexcept nogil:
        """Adds the importance weight of a change of beta, and sweeps the visible states there."""
        cdef float[CHUNK] betas
        cdef int64_t r
        self.up(rows, scratch)
        for r in range(rows.n):
            betas[r] = beta
            if beta != before and log_weights != NULL:
                log_weights[r] += (
                    self.log_weight(rows, r, beta, scratch) - self.log_weight(rows, r, before, scratch)
                )
        self.draw_hidden(rows, NULL if beta == 1 else &betas[0])
        self.draw_visible(rows, NULL if beta == 1 else &betas[0], scratch)

    cdef void temper(self, Span ladder, const float *betas, int64_t parity, float *swaps,
                     Scratch scratch) noexcept nogil:
        """One round of parallel tempering, from hidden states to hidden states.

        Swaps exchange visible states, with the hidden units summed out. ``swaps`` (in and out)
        gains each offered pair's chance.
        """
        cdef float[CHUNK] noise
        cdef double gain
        cdef int64_t r
        self.draw_visible(ladder, betas, scratch)
        self.up(ladder, scratch)
        simd.exponential_noise(ladder.rng, CHUNK, noise)
        for r in range(parity % 2, ladder.n - 1, 2):
            gain = (
                self.log_weight(ladder, r, betas[r + 1], scratch)
                - self.log_weight(ladder, r, betas[r], scratch)
                + self.log_weight(ladder, r + 1, betas[r], scratch)
                - self.log_weight(ladder, r + 1, betas[r + 1], scratch)
            )
            swaps[r] += exp(min(gain, 0))
            if gain > -noise[r]:
                swap_with_next(ladder.visible + r * self.visible_width, self.visible_width,
                               scratch.row)
                swap_with_next(ladder.fields + r * self.hidden_width, self.hidden_width, scratch.row)
        self.draw_hidden(ladder, betas)
