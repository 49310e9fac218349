cimport cython
from libc.stdint cimport int64_t

from skbm._kernels.isa cimport Couplings


@cython.final
cdef class CouplingKernels:
    cdef Couplings table
    cdef int64_t n_units, width, held_width, block_size
    cdef readonly bint in_lanes
    cdef object arrays
    cdef readonly object keys
    cdef float[::1] blocks

    cdef int64_t memory_size(self, int64_t n_rows) noexcept nogil
    cdef void hold(self, const float *rows, int64_t n_rows, float *memory) noexcept nogil
    cdef void energies(self, const float *rows, int64_t n_rows, float *memory, double *out) noexcept nogil
