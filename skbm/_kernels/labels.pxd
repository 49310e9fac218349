from libc.stdint cimport int64_t

from skbm._kernels.blocks cimport Scratch, Span, Weights


cdef class Posterior:
    cdef Weights weights
    cdef int64_t n_classes, first_unit
    cdef float[:, ::1] means
    cdef double[::1] chances

    cdef void infer(self, Span row, const float *offsets, Scratch scratch) noexcept nogil
    cdef void set_label(self, float *visible, int64_t label) noexcept nogil
    cdef void draw_label(self, Span row, Scratch scratch) noexcept nogil
