"""Each kind of visible unit: its draw, its mean, and the gradient of its own parameter."""

cimport cython
from libc.math cimport expf, isnan, sqrtf
from libc.string cimport memcpy, memset

from skbm._kernels.isa cimport PAD, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded, round_up

# In units of the column's own variance. The cap keeps a column of few values from a spike.
cdef float LEAST_PRECISION = 0.25
cdef float MOST_PRECISION = 1000
cdef float LONGEST_STEP = 0.1  # of a log precision, whose gradient one outlier can make huge


cdef void softmax(const float *fields, int64_t n, float *out) noexcept nogil:
    cdef int64_t k
    cdef float peak = fields[0], total = 0
    for k in range(n):
        peak = max(peak, fields[k])
    for k in range(n):
        out[k] = expf(fields[k] - peak)
        total += out[k]
    for k in range(n):
        out[k] /= total


@cython.final
cdef class UnitKernels:
    """Units are binary, but for the ``gaussian`` ones and the one-hot groups at ``starts``."""

    def __init__(self, int64_t n_units, const int32_t[::1] gaussian, precisions,
                 const int32_t[::1] starts, const int32_t[::1] sizes):
        self.gaussian, self.starts, self.sizes = gaussian, starts, sizes
        self.n_gaussian, self.n_groups = len(gaussian), len(sizes)
        n_grouped = np.sum(sizes)
        self.n_binary = n_units - self.n_gaussian - n_grouped
        self.width, self.grouped_width = round_up(n_units), round_up(n_grouped)
        self.precision = self.precisions = aligned_zeros(self.width)
        self.precisions[np.asarray(gaussian)] = precisions

    def couple(self, const int32_t[::1] starts, const int32_t[::1] sizes, const int32_t[::1] firsts,
               const float[:, ::1] windows, const float[::1] own, pulls):
        """Adds columns that ``draw`` leaves out, as ``_models/units/lateral.py`` describes.

        A size of 0 is a binary unit.
        """
        self.coupled_starts, self.coupled_sizes, self.n_coupled = starts, sizes, len(starts)
        self.firsts, self.windows, self.own = firsts, windows, own
        self.pulls_width = round_up(pulls.shape[1] + windows.shape[1])
        self.coupled_width = self.pulls_width + round_up(self.n_coupled)
        self.pulls = padded(pulls, len(pulls), self.pulls_width)
        self.n_binary -= np.maximum(sizes, 1).sum()

    cdef inline void add_pulls(self, int64_t unit, float sign, float *pulls) noexcept nogil:
        cdef int64_t k
        cdef const float *row = &self.pulls[unit if unit >= 0 else 0, 0]
        for k in range(self.pulls_width if unit >= 0 else 0):
            pulls[k] += sign * row[k]

    cdef inline float pull_on(self, int64_t unit, const float *pulls) noexcept nogil:
        cdef const float *window = &self.windows[unit, 0]
        pulls += self.firsts[unit]
        return window[0] * pulls[0] + window[1] * pulls[1] + window[2] * pulls[2]

    cdef void read_coupled(self, const float *row, float *held) noexcept nogil:
        """``held`` gets the pull on each score, and then each column's unit that is on, or -1."""
        cdef int64_t k, unit, last
        memset(held, 0, self.pulls_width * sizeof(float))
        for k in range(self.n_coupled):
            unit, last = self.coupled_starts[k], self.coupled_starts[k] + self.coupled_sizes[k] - 1
            while unit < last and not row[unit]:
                unit += 1
            unit = unit if self.coupled_sizes[k] or row[unit] > 0.5 else -1
            held[self.pulls_width + k] = unit
            self.add_pulls(unit, 1, held)

    cdef double coupled_energy(self, const float *held) noexcept nogil:
        cdef int64_t k, unit
        cdef double total = 0
        for k in range(self.n_coupled):
            unit = <int64_t>held[self.pulls_width + k]
            if unit >= 0:
                total -= self.own[unit] + self.pull_on(unit, held) / 2
        return total

    cdef void draw_coupled(self, float *row, float *fields, const float *known, float beta,
                           float *held, const float *gumbels, uint32_t *rng,
                           float *memory) noexcept nogil:
        """One column at a time, given the others in ``held``. The fields gain their pull."""
        cdef int64_t k, unit, first, size, best, old
        cdef float peak, score
        cdef const float *noise = memory
        for k in range(self.n_coupled):
            first, size = self.coupled_starts[k], max(self.coupled_sizes[k], 1)
            if known != NULL and not isnan(known[first]):
                continue
            if gumbels == NULL:
                simd.gumbel_noise(rng, (size + PAD - 1) // PAD * PAD, memory)
            else:
                noise = simd.tabled_noise(gumbels, rng)
            best, peak = first, -1e38
            if not self.coupled_sizes[k]:  # off is the other choice
                best, peak = -1, noise[1]
            for unit in range(first, first + size):
                fields[unit] += beta * (self.own[unit] + self.pull_on(unit, held))
                score = fields[unit] + noise[unit - first]
                best = unit if score > peak else best
                peak = score if score > peak else peak
            memset(row + first, 0, size * sizeof(float))
            if best >= 0:
                row[best] = 1
            old, held[self.pulls_width + k] = <int64_t>held[self.pulls_width + k], best
            if best != old:
                self.add_pulls(old, -1, held)
                self.add_pulls(best, 1, held)

    cdef void draw(self, float *row, const float *gumbels, uint32_t *rng, float *fields,
                   float *noise) noexcept nogil:
        """Replaces a row of fields by a draw. The last two arguments are working memory."""
        cdef int64_t k, unit, best
        cdef float precision, peak, score
        cdef const float *group
        if self.n_gaussian or self.n_groups or self.n_coupled:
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
        """Those of a ``known`` column mean nothing."""
        cdef int64_t k, first
        simd.sigmoid32(fields, self.width, out)
        for k in range(self.n_gaussian):
            out[self.gaussian[k]] = fields[self.gaussian[k]] / self.precision[self.gaussian[k]]
        for k in range(self.n_groups):
            first = self.starts[k]
            if known == NULL or isnan(known[first]):
                softmax(fields + first, self.sizes[k], out + first)
        for k in range(self.n_coupled):
            first = self.coupled_starts[k]
            if known == NULL or isnan(known[first]):
                softmax(fields + first, self.coupled_sizes[k], out + first)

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
