"""Draws for a visible layer that mixes binary, Gaussian and categorical units."""

from libc.math cimport expf, sqrtf
from libc.string cimport memcpy

from skbm._kernels.isa cimport simd

import numpy as np

from skbm._kernels.layout import padded, round_up


cdef class Units:
    """At inverse temperature beta, a Gaussian unit's precision lies that far from 1 to its own."""

    def __init__(self, layer):
        self.width = round_up(layer.n_units)
        self.gaussian = layer.gaussian.units.astype(np.int32)
        self.starts = layer.starts[layer.categorical.columns].astype(np.int32)
        self.sizes = layer.categorical.sizes.astype(np.int32)
        self.n_binary = len(layer.binary.units)
        self.n_gaussian, self.n_groups = len(self.gaussian), len(self.sizes)
        self.grouped_width = round_up(len(layer.categorical.units))
        self.precision = self.precisions = padded(np.zeros(0), self.width)
        self.precisions[layer.gaussian.units] = layer.gaussian.precisions

    cdef void draw(self, float *row, float beta, uint32_t *rng, float *fields,
                   float *noise) noexcept nogil:
        """Replaces a row of fields by a draw. The last two arguments are working memory."""
        cdef int64_t k, unit, best
        cdef float precision
        if self.n_gaussian or self.n_groups:
            memcpy(fields, row, self.width * sizeof(float))
        if self.n_binary:
            simd.draw_bits(row, rng, self.width, row)
        if self.n_gaussian:
            simd.normal_noise(rng, self.n_gaussian, noise)
        for k in range(self.n_gaussian):
            unit = self.gaussian[k]
            precision = 1 + beta * (self.precision[unit] - 1)
            row[unit] = (fields[unit] + noise[k] * sqrtf(precision)) / precision
        if self.n_groups:
            simd.gumbel_noise(rng, self.grouped_width, noise)
        for k in range(self.n_groups):
            best = 0
            for unit in range(self.sizes[k]):
                row[self.starts[k] + unit] = 0
                noise[unit] += fields[self.starts[k] + unit]
                best = unit if noise[unit] > noise[best] else best
            row[self.starts[k] + best] = 1
            noise += self.sizes[k]

    cdef void means(self, const float *fields, float *out) noexcept nogil:
        cdef int64_t k, unit, first, last
        cdef float peak, total
        simd.sigmoid32(fields, self.width, out)
        for k in range(self.n_gaussian):
            out[self.gaussian[k]] = fields[self.gaussian[k]] / self.precision[self.gaussian[k]]
        for k in range(self.n_groups):
            first, last = self.starts[k], self.starts[k] + self.sizes[k]
            peak, total = fields[first], 0
            for unit in range(first, last):
                peak = max(peak, fields[unit])
            for unit in range(first, last):
                out[unit] = expf(fields[unit] - peak)
                total += out[unit]
            for unit in range(first, last):
                out[unit] /= total

    cdef double quadratic(self, const float *row) noexcept nogil:
        """The part of the Gaussian units' energy that grows with beta."""
        cdef int64_t k, unit
        cdef double total = 0
        for k in range(self.n_gaussian):
            unit = self.gaussian[k]
            total += (self.precision[unit] - 1) * <double>row[unit] * row[unit]
        return total / 2
