"""Each kind of visible unit: its draw, its mean, and the gradient of its own parameter."""

cimport cython
from libc.math cimport expf, isnan, sqrtf
from libc.string cimport memcpy, memset

from skbm._kernels.isa cimport simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, round_up

# In units of the column's own variance. The cap keeps a column of few values from a spike.
cdef float LEAST_PRECISION = 0.25
cdef float MOST_PRECISION = 1000
cdef float LONGEST_STEP = 0.1  # of a log precision, whose gradient one outlier can make huge


@cython.final
cdef class UnitKernels:
    """Units are binary, but for the ``gaussian`` ones and the one-hot groups at ``starts``.

    ``draw`` leaves out what ``vector/couplings.h`` draws: the groups after the first ``n_groups``,
    and ``n_coupled_bits`` of the bits.
    """

    def __init__(self, int64_t n_units, const int32_t[::1] gaussian, precisions,
                 const int32_t[::1] starts, const int32_t[::1] sizes, int64_t n_groups,
                 int64_t n_coupled_bits):
        self.gaussian, self.starts, self.sizes = gaussian, starts, sizes
        self.n_gaussian, self.n_groups = len(gaussian), n_groups
        n_grouped = np.sum(sizes[:n_groups])
        self.n_binary = n_units - self.n_gaussian - np.sum(sizes) - n_coupled_bits
        self.n_ungrouped = n_units - np.sum(sizes)
        self.all_free_bits = self.n_binary == n_units
        self.width, self.grouped_width = round_up(n_units), round_up(n_grouped)
        self.precision = self.precisions = aligned_zeros(self.width)
        self.precisions[np.asarray(gaussian)] = precisions

    cdef void draw(self, float *row, const float *gumbels, uint32_t *rng, float *fields,
                   float *noise) noexcept nogil:
        """Replaces a row of fields by a draw. The last two arguments are working memory."""
        cdef int64_t k, unit, best
        cdef float precision, peak, score
        cdef const float *group
        if not self.all_free_bits:
            memcpy(fields, row, self.width * sizeof(float))
        if self.n_binary:
            draw_bits(row, gumbels, rng, self.width, row)
        else:
            memset(row, 0, self.width * sizeof(float))
        if self.n_gaussian:
            simd.normal_noise(rng, self.n_gaussian, noise)
        for k in range(self.n_gaussian):
            unit = self.gaussian[k]
            precision = self.precision[unit]
            row[unit] = (fields[unit] + noise[k] * sqrtf(precision)) / precision
        if self.n_groups and gumbels == NULL:
            simd.gumbel_noise(rng, self.grouped_width, noise)
        elif self.n_groups:
            noise = <float *>simd.tabled_noise(gumbels, rng)
        for k in range(self.n_groups):
            group = fields + self.starts[k]
            best, peak = 0, group[0] + noise[0]
            for unit in range(1, self.sizes[k]):
                score = group[unit] + noise[unit]
                best = unit if score > peak else best
                peak = score if score > peak else peak
            if self.n_binary:
                memset(row + self.starts[k], 0, self.sizes[k] * sizeof(float))
            row[self.starts[k] + best] = 1
            noise += self.sizes[k]

    cdef void means(self, const float *fields, const float *known, float *out) noexcept nogil:
        """Those of a ``known`` column mean nothing. The fields need PAD to spare."""
        cdef int64_t k, first
        simd.sigmoid32(fields, self.width, out)
        for k in range(self.n_gaussian):
            out[self.gaussian[k]] = fields[self.gaussian[k]] / self.precision[self.gaussian[k]]
        for k in range(self.starts.shape[0]):
            first = self.starts[k]
            if known == NULL or isnan(known[first]):
                simd.softmax(fields + first, self.sizes[k], out + first)

    cdef double energy(self, const float *row) noexcept nogil:
        cdef int64_t k
        cdef double total = 0
        for k in range(self.n_gaussian):
            total += self.precision[self.gaussian[k]] * <double>row[self.gaussian[k]] ** 2
        return total / 2

    cdef Step scaled_step(self, int64_t unit, Step step) noexcept nogil:
        """Steps and penalties act on a Gaussian unit's weights in units of its noise."""
        cdef float spread = sqrtf(self.precision[unit])
        return Step(adam=step.adam, rate=step.rate * (spread if step.adam else 1),
                    l1=step.l1 / spread, l2=step.l2 / self.precision[unit])

    cdef float own_gradient(self, int64_t unit, float linear, float square,
                            float penalty) noexcept nogil:
        """Of log precision, from the data's excess of v * field and of v**2 over the chains'."""
        return linear - self.precision[unit] * square / 2 - penalty

    cdef float move_own(self, int64_t unit, float change) noexcept nogil:
        """Returns the factor for the unit's weights and bias that leaves its mean alone."""
        cdef float old = self.precision[unit]
        cdef float factor = expf(min(max(change, -LONGEST_STEP), LONGEST_STEP))
        factor = min(max(factor, LEAST_PRECISION / old), MOST_PRECISION / old)
        self.precision[unit] *= factor
        return factor
