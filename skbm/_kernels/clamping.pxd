from libc.stdint cimport int32_t, int64_t

from skbm._kernels.blocks cimport Chains, Scratch, Span, Weights
from skbm._kernels.labels cimport Posterior


cdef class Clamper:
    cdef Weights weights
    cdef readonly Chains slots
    cdef int64_t n_inputs, n_classes
    cdef const float[:, ::1] values
    cdef float[:, ::1] imputed
    cdef const int32_t[::1] labels

    cdef bint has_missing(self, int64_t row, Scratch scratch) noexcept nogil
    cdef void clamp(self, int64_t first, int64_t n, int64_t row, Posterior posterior,
                    Scratch scratch) noexcept nogil
    cdef bint fill_slot(self, Span slot, int64_t row, Posterior posterior, Scratch scratch) noexcept nogil
    cdef void redraw_missing(self, Span slots, int64_t row, Scratch scratch) noexcept nogil
