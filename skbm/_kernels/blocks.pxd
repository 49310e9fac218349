from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t

from skbm._kernels.couplings cimport CouplingKernels
from skbm._kernels.units cimport UnitKernels


cdef enum:
    CHUNK = 32  # rows that pass through a tile of weights together


cdef struct Product:  # of a chunk's states with the weights, as of the last sweep
    float *states
    float *fields  # 16-bit sums, if the weights are rounded
    int64_t age


cdef struct Span:  # at most CHUNK consecutive rows of a Chains
    int64_t n
    float *visible
    float *fields  # of the hidden units
    float *hidden
    uint32_t *rng
    float *known  # or NULL: visible values to hold still, with NaN at the free units
    const float *bases  # rows of fields at beta = 0, visible then hidden
    const int32_t *base_of
    bint graded  # whether the visible values may be other than 0 and 1
    Product *products  # or NULL: upward and downward, see Scratch.follow
    int64_t *pulls_age  # or NULL: the sweeps since the couplings last read these rows


cdef class Chains:
    cdef readonly object visible, fields, hidden, streams, known, bases, base_of
    cdef Span whole
    cdef int64_t visible_width, hidden_width

    cdef Span span(self, int64_t first, int64_t n) noexcept nogil


cdef class Scratch:
    cdef char *memory
    cdef int64_t[CHUNK + 1] start
    cdef int32_t *index
    cdef float *value
    cdef float *row
    cdef float *noise
    cdef float *zeros
    cdef float *sums
    cdef float *drawn_from  # the fields of TOGETHER rows, each with PAD to spare
    cdef float *coupled  # what the couplings hold of each row, which outlasts its units
    cdef float *pulls  # a spare slot, then what each row's inputs add to the fields of its label
    cdef Product[2] products
    cdef int64_t pulls_age
    cdef bint worth_following

    cdef Span follow(self, Span rows, bint is_calm=*) noexcept nogil


cdef class Weights:
    cdef int64_t n_visible, n_hidden
    cdef readonly int64_t visible_width, hidden_width
    cdef readonly object shape, matrix, transposed, visible_bias, hidden_bias
    cdef readonly UnitKernels units
    cdef readonly CouplingKernels couplings  # or None
    cdef int64_t visible_stride, hidden_stride
    cdef float *W
    cdef float *Wt
    cdef float *a
    cdef float *b
    cdef readonly float step
    cdef int64_t first_deep  # from this visible unit on, Wt stays current beside a rounded copy
    cdef object rounded, rounded_transposed, gumbel_table
    cdef int64_t visible_stride16, hidden_stride16
    cdef int16_t *W16
    cdef int16_t *Wt16
    cdef const float *gumbels
    cdef readonly object direct  # or None: the edges between inputs and label, by (unit, class)
    cdef int64_t n_classes, class_width
    cdef float *D

    cdef void publish(self, int64_t first, Scratch scratch) noexcept nogil
    cdef void up(self, Span rows, Scratch scratch) noexcept nogil
    cdef void pull_on_label(self, const float *visible, float *pulls, Scratch scratch) noexcept nogil
    cdef int64_t draw_label(self, float *fields, const float *pulls, const float *known, float beta,
                            uint32_t *rng, Scratch scratch) noexcept nogil
    cdef void hold(self, Span rows, Scratch scratch) noexcept nogil
    cdef void down(self, Span rows, Scratch scratch) noexcept nogil
    cdef const float *base(self, Span rows, int64_t r) noexcept nogil
    cdef void draw_hidden(self, Span rows, const float *betas) noexcept nogil
    cdef void draw_visible(self, Span rows, const float *betas, Scratch scratch,
                           float *totals=*) noexcept nogil
    cdef void draw_lanes(self, Span rows, const float *betas, Scratch scratch, float *totals) noexcept nogil
    cdef void add_visible_means(self, Span rows, int64_t r, const float *fields, Scratch scratch,
                                float *totals) noexcept nogil
    cdef void coupled_energies(self, Span rows, Scratch scratch, double *out) noexcept nogil
    cdef void draw_together(self, Span rows, int64_t first, const float *betas, Scratch scratch,
                            float *totals) noexcept nogil
    cdef void sweep(self, Span rows, const float *betas, Scratch scratch) noexcept nogil
    cdef double log_weight(self, Span rows, int64_t r, float beta, Scratch scratch) noexcept nogil
