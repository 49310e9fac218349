"""Applies a layer of hidden units at every position of an image, and pools their activations.

It holds one row of positions at a time. A product skips a patch's zeros, and blank patches whole.
"""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from skbm._kernels.isa cimport PAD, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded, round_up, row_stride


cdef inline void normalise(float *patch, const float *ones, int64_t n, float floor) noexcept nogil:
    cdef float mean = simd.dot32(patch, ones, n) / n
    cdef int64_t k
    for k in range(n):
        patch[k] -= mean
    mean = 1 / sqrtf(simd.dot32(patch, patch, n) / n + floor)
    for k in range(n):
        patch[k] *= mean


cdef class Pooler:
    """``windows`` are two CSR arrays, by (cell, position): for the rows and for the columns.

    A ``floor`` above 0 takes each patch's mean away, and divides by sqrt(variance + floor).
    ``activation`` is "logistic", "rectified" or "step".
    """

    cdef float[:, ::1] filters
    cdef float[::1] biases, blank, ones
    cdef const float[:, ::1] down
    cdef const int64_t[::1] start
    cdef const int32_t[::1] index
    cdef const float[::1] across
    cdef int64_t height, span, n_channels, n_values, n_filters, width
    cdef float floor
    cdef bint takes_largest, logistic, hard

    def __init__(self, filters, biases, patch_shape, windows, float floor, bint takes_largest, activation):
        self.logistic, self.hard = activation == "logistic", activation == "step"
        self.height, patch_width, self.n_channels = patch_shape
        self.span, self.n_filters, self.width = patch_width * self.n_channels, len(biases), round_up(len(biases))
        self.n_values, self.floor, self.takes_largest = self.height * self.span, floor, takes_largest
        self.filters = padded(filters.T, self.n_values, row_stride(self.n_filters))
        self.biases, self.blank = padded(biases, self.width), padded(biases, self.width)
        self.ones = np.ones(self.n_values, np.float32)
        self.activate(&self.blank[0])
        self.down, self.across = windows[0].toarray().astype(np.float32), windows[1].data.astype(np.float32)
        self.start, self.index = windows[1].indptr.astype(np.int64), windows[1].indices.astype(np.int32)

    cdef void activate(self, float *fields) noexcept nogil:
        if self.logistic:
            simd.sigmoid32(fields, self.width, fields)
        else:
            simd.rectify(fields, self.width, self.hard)

    def run(self, const float[:, :, ::1] images, int64_t top, float[:, :, :, ::1] out):
        """Adds (image, row, column and channel) to (image, cell row, cell column, filter).

        The images may be a band of their rows, which starts at ``top``.
        """
        cdef int64_t n_columns = (images.shape[2] - self.span) // self.n_channels + 1
        cdef float[:, ::1] chances = aligned_zeros(n_columns, self.width)
        cdef float[:, ::1] pooled = aligned_zeros(out.shape[2], self.width)
        cdef float[::1] patch = aligned_zeros(self.n_values + PAD), zeros = aligned_zeros(self.width)
        cdef float[::1] value = aligned_zeros(n_columns * self.n_values + PAD)
        cdef int32_t[::1] index = np.empty(value.shape[0], np.int32)
        cdef int64_t[::1] start = np.zeros(n_columns + 1, np.int64)
        cdef int64_t image, y, x, k
        cdef int64_t n_rows = images.shape[1] - self.height + 1
        assert top + n_rows <= self.down.shape[1] and out.shape[3] == self.n_filters
        with nogil:
            for image in range(images.shape[0]):
                for y in range(n_rows):
                    for x in range(n_columns):
                        for k in range(self.height):
                            memcpy(&patch[k * self.span], &images[image, y + k, x * self.n_channels],
                                   self.span * sizeof(float))
                        if self.floor:
                            normalise(&patch[0], &self.ones[0], self.n_values, self.floor)
                        start[x + 1] = start[x] + simd.nonzeros32(
                            &patch[0], self.n_values, &index[start[x]], &value[start[x]])
                    simd.add_rows32(&self.filters[0, 0], self.filters.shape[1], self.width, &start[0],
                                    &index[0], &value[0], n_columns, &self.biases[0], &chances[0, 0], self.width)
                    for x in range(n_columns):
                        if start[x] == start[x + 1]:
                            memcpy(&chances[x, 0], &self.blank[0], self.width * sizeof(float))
                        else:
                            self.activate(&chances[x, 0])
                    if self.takes_largest:
                        self.keep_largest(&chances[0, 0], top + y, &out[image, 0, 0, 0])
                        continue
                    simd.add_rows32(&chances[0, 0], self.width, self.width, &self.start[0], &self.index[0],
                                    &self.across[0], pooled.shape[0], &zeros[0], &pooled[0, 0], self.width)
                    self.add_row(&pooled[0, 0], top + y, &out[image, 0, 0, 0])

    cdef void add_row(self, const float *pooled, int64_t y, float *out) noexcept nogil:
        cdef int64_t row, column, j, n_columns = self.start.shape[0] - 1, n = self.n_filters
        cdef const float *source
        cdef float share
        for row in range(self.down.shape[0]):
            share = self.down[row, y]
            for column in range(n_columns):
                source = pooled + column * self.width
                for j in range(n if share else 0):
                    out[j] += share * source[j]
                out += n

    cdef void keep_largest(self, const float *chances, int64_t y, float *out) noexcept nogil:
        cdef int64_t row, column, k, j, n = self.n_filters
        cdef const float *source
        for row in range(self.down.shape[0]):
            for column in range(self.start.shape[0] - 1):
                for k in range(self.start[column], self.start[column + 1] if self.down[row, y] else 0):
                    source = chances + self.index[k] * self.width
                    for j in range(n):
                        out[j] = max(out[j], source[j])
                out += n
