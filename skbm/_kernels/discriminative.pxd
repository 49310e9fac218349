from libc.stdint cimport int64_t

from skbm._kernels.ascent cimport Ascent
from skbm._kernels.blocks cimport Chains, Scratch
from skbm._kernels.clamping cimport Clamper
from skbm._kernels.labels cimport Posterior


cdef class Discriminator:
    cdef Ascent ascent
    cdef Clamper clamper
    cdef Chains inputs
    cdef float weight
    cdef bint alone
    cdef int64_t task_size, input_signals, class_signals
    cdef float[:, ::1] class_gradient
    cdef const float[:, ::1] greys, offsets

    cdef void infer(self, int64_t task, int64_t row, int64_t n, const float *shares,
                    Posterior posterior, Scratch scratch) noexcept nogil
    cdef void collect(self, int64_t n_rows, Scratch scratch) noexcept nogil
