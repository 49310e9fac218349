from libc.stdint cimport int32_t, int64_t, uint32_t

from skbm._kernels.units cimport Units


cdef enum:
    CHUNK = 32  # rows that pass through a tile of weights together


cdef struct Product:  # of a chunk's states with the weights, as of the last sweep
    float *states
    float *fields
    int64_t age


cdef struct Span:  # consecutive rows of a Particles
    int64_t n
    float *visible
    float *fields
    float *hidden
    uint32_t *rng
    float *known  # or NULL: visible values to hold still, with NaN at the free units
    const float *base  # the hidden units' log-odds at beta = 0
    Product *products  # or NULL: upward and downward, see Scratch.follow


cdef class Particles:
    cdef readonly object visible, fields, hidden, streams, known
    cdef Span whole
    cdef int64_t visible_width, hidden_width

    cdef Span span(self, int64_t first, int64_t n) noexcept nogil


cdef class Scratch:
    cdef object arrays
    cdef int64_t[CHUNK + 1] start
    cdef int32_t *index
    cdef float *value
    cdef float *row
    cdef float *noise
    cdef float *zeros
    cdef Product[2] products

    cdef Span follow(self, Span rows) noexcept nogil


cdef class Layers:
    cdef readonly int64_t n_visible, n_hidden, visible_width, hidden_width
    cdef readonly object weights, transposed, visible_bias, hidden_bias, visible_base, hidden_base
    cdef readonly Units units
    cdef int64_t visible_stride, hidden_stride
    cdef float *W
    cdef float *Wt
    cdef float *a
    cdef float *b
    cdef float *a0
    cdef float *b0

    cdef void up(self, Span rows, Scratch scratch) noexcept nogil
    cdef void down(self, Span rows, Scratch scratch) noexcept nogil
    cdef void draw_hidden(self, Span rows, const float *betas) noexcept nogil
    cdef void draw_visible(self, Span rows, const float *betas, Scratch scratch) noexcept nogil
    cdef void settle(self, Span rows, const float *betas, Scratch scratch) noexcept nogil
    cdef double log_weight(self, Span rows, int64_t r, float beta, Scratch scratch) noexcept nogil
    cdef void step(self, Span rows, float before, float beta, double *log_weights,
                   Scratch scratch) noexcept nogil
    cdef void temper(self, Span ladder, const float *betas, int64_t parity, float *swaps,
                     Scratch scratch) noexcept nogil


cdef float *floats(array) except? NULL
