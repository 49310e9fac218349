from libc.stdint cimport int32_t, int64_t, uint32_t


cdef class Units:
    cdef int64_t width, n_binary, n_gaussian, n_groups, grouped_width
    cdef const int32_t[::1] gaussian, starts, sizes
    cdef readonly object precisions
    cdef float[::1] precision

    cdef void draw(self, float *row, float beta, uint32_t *rng, float *fields,
                   float *noise) noexcept nogil
    cdef void means(self, const float *fields, float *out) noexcept nogil
    cdef double quadratic(self, const float *row) noexcept nogil
