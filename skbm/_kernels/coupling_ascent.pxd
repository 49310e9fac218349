from libc.stdint cimport int32_t, int64_t

from skbm._kernels.couplings cimport CouplingKernels
from skbm._kernels.isa cimport Step


cdef class CouplingAscent:
    cdef CouplingKernels couplings
    cdef const int32_t[::1] first, second
    cdef const int64_t[:, ::1] slots
    cdef readonly object edge_weights, edge_centres, edge_slacks, edge_moments
    cdef float[::1] weights, centres, slacks, paces, changes, means, tilts
    cdef float[:, ::1] moments
    cdef float[:, :, ::1] by_row, by_score  # the centred scores, and the same times their shares
    cdef Step step
    cdef int64_t n_strips

    cdef void clear(self) noexcept nogil
    cdef void record(self, int64_t row, const float *visible, float share) noexcept nogil
    cdef void transpose(self) noexcept nogil
    cdef void step_strip(self, int64_t strip, float rate) noexcept nogil
    cdef void recentre(self, float *biases) noexcept nogil
