from libc.stdint cimport int32_t, int64_t

from skbm._kernels.isa cimport Step
from skbm._kernels.blocks cimport Scratch, Weights


cdef class Ascent:
    cdef Weights weights
    cdef readonly object weight_moments, visible_moments, hidden_moments, own_moments
    cdef readonly object visible_means, hidden_means
    cdef const int32_t[:, ::1] reaches  # or None: the range of hidden units that each row may touch
    cdef float[:, :, ::1] weight_moment
    cdef float[:, ::1] visible_moment, hidden_moment, own_moment
    cdef float[::1] mu, lam
    cdef Step step
    cdef float sparsity, sparsity_cost
    cdef bint centred, learns_own
    cdef int64_t n_strips

    # The batch's gradient. Column i lists the signal rows that visible unit i multiplies, and
    # the last signal row, `total`, is the hidden biases' gradient.
    cdef float[:, ::1] signal, shifts, column_value
    cdef int32_t[:, ::1] column_index
    cdef int64_t[::1] column_size
    cdef float[::1] visible_gradient, square_gradient
    cdef float *total

    # The same for a classifier's direct edges, whose signals are over the classes.
    cdef readonly object direct_moments
    cdef public bint learns_direct
    cdef float[:, :, ::1] direct_moment
    cdef float[:, ::1] label_signal, label_shifts
    cdef float[::1] label_means

    cdef void clear(self) noexcept nogil
    cdef void list_signal(self, int64_t unit, int64_t row, float value) noexcept nogil
    cdef void list_row(self, int64_t row, const float *visible, int64_t n, float share,
                       Scratch scratch) noexcept nogil
    cdef void step_strip(self, int64_t strip, float rate, Scratch scratch) noexcept nogil
    cdef float step_row(self, int64_t unit, Step step, float *shift, Scratch scratch) noexcept nogil
    cdef void count_label_signal(self, int64_t row, const float *means, float share) noexcept nogil
    cdef float step_direct(self, int64_t unit, Step step, float *shift, Scratch scratch) noexcept nogil
    cdef void step_own(self, int64_t first, Step step, const float *slopes) noexcept nogil
    cdef void step_hidden_biases(self, float rate) noexcept nogil
