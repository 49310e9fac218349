cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from skbm._kernels.isa cimport Step, simd


cdef inline void draw_bits(const float *fields, const float *gumbels, uint32_t *rng, int64_t width,
                           float *out) noexcept nogil:
    if gumbels == NULL:
        simd.draw_bits(fields, rng, width, out)
    else:
        simd.draw_tabled_bits(fields, gumbels, rng, width, out)


@cython.final
cdef class UnitKernels:
    cdef int64_t width, n_binary, n_gaussian, n_groups, grouped_width, n_ungrouped
    cdef const int32_t[::1] gaussian, starts, sizes
    cdef readonly object precisions
    cdef float[::1] precision
    cdef bint all_free_bits

    cdef void draw(self, float *row, const float *gumbels, uint32_t *rng, float *fields,
                   float *noise) noexcept nogil
    cdef void means(self, const float *fields, const float *known, float *out) noexcept nogil
    cdef double energy(self, const float *row) noexcept nogil
    cdef Step scaled_step(self, int64_t unit, Step step) noexcept nogil
    cdef float own_gradient(self, int64_t unit, float linear, float square,
                            float penalty) noexcept nogil
    cdef float move_own(self, int64_t unit, float change) noexcept nogil
