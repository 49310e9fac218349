from libc.stdint cimport int32_t, int64_t, uint32_t

from skbm._kernels.isa cimport Bundle, Narrow


cdef class NarrowGraph:
    cdef Narrow graph
    cdef readonly int n_bits, n_groups
    cdef readonly double step
    cdef bint shares_noise
    cdef const int64_t[::1] entries
    cdef int64_t[::1] start
    cdef int32_t[::1] offsets, weights, biases
    cdef readonly object dense

    cdef void round_unit(self, int64_t unit, const double *weights, double bias) noexcept nogil
    cdef Bundle bundle(self, char *memory, uint32_t *on, const uint32_t *movable,
                       uint32_t *rng) noexcept nogil
    cdef void spread(self, Bundle *bundle) noexcept nogil
    cdef void sweep(self, Bundle *bundle, double beta, bint metropolis) noexcept nogil
    cdef void gather(self, Bundle *bundle) noexcept nogil
