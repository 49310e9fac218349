"""One optimiser step of a restricted machine, along the centred gradient.

Each row r of a batch gives a signal c_r (h_r - lambda), where lambda holds the hidden units'
running means and c_r is positive for data and negative for chains. With the visible means mu, the
gradient of unit i's weights is sum_r (v_ri - mu_i) signal_r. A strip of units owns its partial
sums, so the order in which threads take the strips never changes a result.
"""

from libc.math cimport expf, sqrtf
from libc.string cimport memset

from skbm._kernels.isa cimport PAD, Centring, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded

cdef enum:
    STRIP = 4 * PAD

# In units of the column's own variance. The cap keeps a column of few values from a spike.
cdef float LEAST_PRECISION = 0.25
cdef float MOST_PRECISION = 1000


cdef class Ascent:
    def __init__(self, Layers layers, settings, visible_means, hidden_means, n_signals, n_listed):
        self.layers = layers
        self.step = Step(adam=settings.optimizer == "adam", rate=0, l1=settings.l1, l2=settings.l2)
        self.sparsity, self.sparsity_cost = settings.sparsity or 0, settings.sparsity_cost
        self.learns_precisions = layers.units.n_gaussian and settings.generative

        n_visible, n_hidden = layers.visible_width, layers.hidden_width
        self.mu = padded(visible_means, n_visible)
        self.lam = self.hidden_means = padded(hidden_means, n_hidden)
        self.weight_moment = self.weight_moments = aligned_zeros(
            n_visible, 2, n_hidden if self.step.adam else 0
        )
        self.visible_moment = self.visible_moments = aligned_zeros(2, n_visible)
        self.precision_moment = self.precision_moments = aligned_zeros(2, n_visible)
        self.hidden_moment = self.hidden_moments = aligned_zeros(2, n_hidden)

        self.n_strips = (n_visible + STRIP - 1) // STRIP
        self.signal = aligned_zeros(n_signals + 1, layers.hidden_stride)
        self.total = &self.signal[n_signals, 0]
        self.shifts = aligned_zeros(self.n_strips, n_hidden)
        self.column_index = np.empty((n_visible, n_listed + 1), np.int32)
        self.column_value = np.empty((n_visible, n_listed + 1), np.float32)
        self.column_size = np.zeros(n_visible, np.int64)
        self.visible_gradient = aligned_zeros(n_visible)
        self.square_gradient = aligned_zeros(n_visible)

    cdef void clear(self) noexcept nogil:
        memset(self.total, 0, self.layers.n_hidden * sizeof(float))
        memset(&self.column_size[0], 0, self.layers.n_visible * sizeof(int64_t))
        memset(&self.visible_gradient[0], 0, self.layers.n_visible * sizeof(float))
        memset(&self.square_gradient[0], 0, self.layers.n_visible * sizeof(float))

    cdef void list_signal(self, int64_t unit, int64_t row, float value) noexcept nogil:
        self.column_index[unit, self.column_size[unit]] = <int32_t>row
        self.column_value[unit, self.column_size[unit]] = value
        self.column_size[unit] += 1

    cdef void list_row(self, int64_t row, const float *visible, int64_t n, float share,
                       Scratch scratch) noexcept nogil:
        """Pairs a signal row with n visible values, which add ``share`` to their own gradients."""
        cdef int64_t k, count = simd.nonzeros32(visible, n, scratch.index, scratch.value)
        for k in range(count):
            Ascent.list_signal(self, scratch.index[k], row, scratch.value[k])
            self.visible_gradient[scratch.index[k]] += share * scratch.value[k]
        for k in range(count * self.learns_precisions):
            self.square_gradient[scratch.index[k]] += share * scratch.value[k] * scratch.value[k]

    cdef void step_strip(self, int64_t strip, float rate, Scratch scratch) noexcept nogil:
        cdef int64_t part, first, unit, stride = self.layers.hidden_stride
        cdef float[PAD] slopes
        cdef Step step = self.step
        cdef Step unpenalised = Step(adam=step.adam, rate=rate, l1=0, l2=0)
        step.rate = rate
        memset(&self.shifts[strip, 0], 0, self.layers.hidden_width * sizeof(float))
        for part in range(min(<int64_t>STRIP, self.layers.visible_width - strip * STRIP) // PAD):
            first = strip * STRIP + part * PAD
            memset(slopes, 0, sizeof(slopes))
            for unit in range(first, min(first + PAD, self.layers.n_visible)):
                slopes[unit - first] = self.step_row(unit, step, &self.shifts[strip, 0], scratch)
            simd.ascend(&unpenalised, &self.visible_gradient[first], PAD, self.layers.a + first,
                        &self.visible_moment[0, first], &self.visible_moment[1, first], NULL)
            if self.learns_precisions:
                self.step_precisions(first, unpenalised, slopes)
            simd.transpose_strip(self.layers.W + first * stride, stride, self.layers.hidden_width,
                                 self.layers.Wt + first, self.layers.visible_stride)

    cdef float step_row(self, int64_t unit, Step step, float *shift, Scratch scratch) noexcept nogil:
        """Steps one unit's weights. For a Gaussian unit, returns the gradient of log precision."""
        cdef int64_t width = self.layers.hidden_width, stride = self.layers.hidden_stride
        cdef float *weights = self.layers.W + unit * stride
        cdef float precision = self.layers.units.precision[unit], slope = 0
        cdef Centring centring = Centring(
            mean=self.mu[unit], own_shift=0, means=&self.lam[0], other_shift=shift
        )
        Ascent.list_signal(self, unit, self.signal.shape[0] - 1, -self.mu[unit])
        cdef int64_t[2] entries = [0, self.column_size[unit]]
        simd.add_rows32(&self.signal[0, 0], stride, width, entries, &self.column_index[unit, 0],
                        &self.column_value[unit, 0], 1, scratch.zeros, scratch.row, width)
        if precision:
            # Steps and penalties act on weights in units of the noise, W / sqrt(precision).
            step.rate *= sqrtf(precision) if step.adam else 1
            step.l1 /= sqrtf(precision)
            step.l2 /= precision
            slope = (
                simd.dot32(weights, scratch.row, width)
                + self.visible_gradient[unit]
                * (self.layers.a[unit] + simd.dot32(weights, &self.lam[0], width))
                - precision * self.square_gradient[unit] / 2
                - step.l2 * simd.dot32(weights, weights, width) / 2
            )
        simd.ascend(&step, scratch.row, width, weights, &self.weight_moment[unit, 0, 0],
                    &self.weight_moment[unit, 1, 0], &centring)
        self.layers.a[unit] = self.layers.a[unit] - centring.own_shift
        return slope

    cdef void step_precisions(self, int64_t first, Step step, const float *slopes) noexcept nogil:
        """Weights and biases scale with a precision, which leaves the conditional means alone."""
        cdef float[PAD] changes
        cdef int64_t unit, j
        cdef float old, factor
        cdef float *precisions = &self.layers.units.precision[0]
        cdef float *biases = self.layers.a
        cdef float *weights = self.layers.W
        memset(changes, 0, sizeof(changes))
        simd.ascend(&step, slopes, PAD, changes, &self.precision_moment[0, first],
                    &self.precision_moment[1, first], NULL)
        for unit in range(first, first + PAD):
            old = precisions[unit]
            if not old:
                continue
            factor = expf(min(max(changes[unit - first], -0.1), 0.1))
            factor = min(max(factor, LEAST_PRECISION / old), MOST_PRECISION / old)
            precisions[unit] *= factor
            biases[unit] *= factor
            for j in range(self.layers.n_hidden):
                weights[unit * self.layers.hidden_stride + j] *= factor

    cdef void step_hidden_biases(self, float rate) noexcept nogil:
        cdef int64_t strip, j
        cdef float *biases = self.layers.b
        cdef Step step = Step(adam=self.step.adam, rate=rate, l1=0, l2=0)
        for j in range(self.layers.n_hidden):
            self.total[j] += self.sparsity_cost * (self.sparsity - self.lam[j])
        simd.ascend(&step, self.total, self.layers.hidden_width, biases, &self.hidden_moment[0, 0],
                    &self.hidden_moment[1, 0], NULL)
        for strip in range(self.n_strips):
            for j in range(self.layers.n_hidden):
                biases[j] -= self.shifts[strip, j]
