"""The exact p(y | x) of a restricted machine whose last visible units are a label."""

from libc.math cimport INFINITY, exp
from libc.string cimport memset

from skbm._kernels.isa cimport PAD, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros


cdef class Posterior:
    """One thread's p(y | x) in ``chances``, and p(h | x, y) in ``means``, for one row."""

    def __init__(self, Weights weights, int64_t n_classes):
        assert weights.n_classes == n_classes
        self.weights = weights
        self.n_classes, self.first_unit = n_classes, weights.n_visible - n_classes
        self.means = aligned_zeros(n_classes, weights.hidden_width)
        self.chances = np.zeros(n_classes)

    cdef void infer(self, Span row, const float *offsets, Scratch scratch) noexcept nogil:
        """log p(y | x) = d_y + D_y x + sum_j softplus(f_j + U_yj) + constant.

        f has the row's fields, with its label off. Any ``offsets`` are added to d.
        """
        cdef int64_t c, unit
        cdef double peak = -INFINITY, total = 0
        self.weights.pull_on_label(row.visible, scratch.pulls, scratch)
        for c in range(self.n_classes):
            unit = self.first_unit + c
            self.chances[c] = scratch.pulls[c] + (0 if offsets == NULL else offsets[c])
            self.chances[c] += self.weights.a[unit] + simd.activate(
                row.fields, self.weights.W + unit * self.weights.hidden_stride, self.weights.n_hidden,
                &self.means[c, 0],
            )
            peak = max(peak, self.chances[c])
        for c in range(self.n_classes):
            self.chances[c] = exp(self.chances[c] - peak)
            total += self.chances[c]
        for c in range(self.n_classes):
            self.chances[c] /= total

    cdef void set_label(self, float *visible, int64_t label) noexcept nogil:
        """-1 turns every label unit off."""
        memset(visible + self.first_unit, 0, self.n_classes * sizeof(float))
        if label >= 0:
            visible[self.first_unit + label] = 1

    cdef void draw_label(self, Span row, Scratch scratch) noexcept nogil:
        cdef int64_t label = 0
        self.set_label(row.visible, -1)
        self.weights.up(row, scratch)
        self.infer(row, NULL, scratch)
        simd.exponential_noise(row.rng, PAD, scratch.noise)
        cdef double left = exp(-scratch.noise[0]) - self.chances[0]
        while left > 0 and label < self.n_classes - 1:
            label += 1
            left -= self.chances[label]
        self.set_label(row.visible, label)
