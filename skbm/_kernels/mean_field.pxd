from libc.stdint cimport int64_t

from skbm._kernels.blocks cimport Scratch, Span, Weights


cdef void relax(Weights weights, Span rows, int64_t n_inputs, const float *usual, int n_passes,
                float tolerance, Scratch scratch) noexcept nogil
