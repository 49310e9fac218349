"""One optimiser step of a restricted machine, along the centred gradient.

Each row r of a batch gives a signal c_r (h_r - lambda), where lambda holds the hidden units'
running means and c_r is positive for data and negative for chains. With the visible means mu, the
gradient of unit i's weights is sum_r (v_ri - mu_i) signal_r. A strip of units owns its partial
sums, so the order in which threads take the strips never changes a result.

For a classifier's direct edges, the label takes the place of the hidden units in all of this.
"""

from libc.string cimport memset

from skbm._kernels.isa cimport PAD, WIDE, Centring, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded

cdef enum:
    STRIP = 4 * PAD  # enough work to outweigh a ticket, and many strips for the threads


cdef class Ascent:
    """``n_listed`` of the signals may pair with any one visible unit.

    Means of zero give plain SGD, which leaves alone the rows of units that are off throughout.
    """

    def __init__(self, Weights weights, visible_means, hidden_means, int64_t n_signals,
                 int64_t n_listed, bint adam, float l1, float l2, float sparsity,
                 float sparsity_cost, bint generative):
        self.weights = weights
        self.reaches = None
        self.step = Step(adam=adam, rate=0, l1=l1, l2=l2)
        self.sparsity, self.sparsity_cost = sparsity, sparsity_cost
        self.centred = adam or l1 or l2 or np.any(visible_means) or np.any(hidden_means)
        self.centred |= weights.units.n_gaussian > 0
        self.learns_own = generative and weights.units.n_gaussian > 0

        n_visible, n_hidden = weights.visible_width, weights.hidden_width
        self.mu = self.visible_means = padded(visible_means, n_visible)
        self.lam = self.hidden_means = padded(hidden_means, n_hidden)
        self.weight_moment = self.weight_moments = aligned_zeros(
            n_visible, 2, n_hidden if self.step.adam else 0
        )
        self.visible_moment = self.visible_moments = aligned_zeros(2, n_visible)
        self.own_moment = self.own_moments = aligned_zeros(2, n_visible)
        self.hidden_moment = self.hidden_moments = aligned_zeros(2, n_hidden)

        self.n_strips = (n_visible + STRIP - 1) // STRIP
        self.signal = aligned_zeros(n_signals + 1, weights.hidden_stride)
        self.total = &self.signal[n_signals, 0]
        self.shifts = aligned_zeros(self.n_strips, n_hidden)
        self.column_index = np.empty((n_visible, n_listed + 1), np.int32)
        self.column_value = np.empty((n_visible, n_listed + 1), np.float32)
        self.column_size = np.zeros(n_visible, np.int64)
        self.visible_gradient = aligned_zeros(n_visible)
        self.square_gradient = aligned_zeros(n_visible)

        n_classes, class_width = weights.n_classes, weights.class_width
        self.direct_moment = self.direct_moments = aligned_zeros(
            weights.n_visible, 2, class_width if self.step.adam else 0
        )
        self.label_means = padded(visible_means[weights.n_visible - n_classes :], class_width)
        self.label_signal = aligned_zeros(n_signals + 1, class_width)
        self.label_shifts = aligned_zeros(self.n_strips, class_width)

    cdef void clear(self) noexcept nogil:
        memset(self.total, 0, self.weights.n_hidden * sizeof(float))
        memset(&self.label_signal[self.label_signal.shape[0] - 1, 0], 0,
               self.weights.class_width * sizeof(float))
        memset(&self.column_size[0], 0, self.weights.n_visible * sizeof(int64_t))
        memset(&self.visible_gradient[0], 0, self.weights.n_visible * sizeof(float))
        memset(&self.square_gradient[0], 0, self.weights.n_visible * sizeof(float))

    cdef void count_label_signal(self, int64_t row, const float *means, float share) noexcept nogil:
        """Centres and weighs it, and adds it to the last one, which is their total."""
        simd.centre(&self.label_signal[row, 0], means, share, self.weights.class_width,
                    &self.label_signal[self.label_signal.shape[0] - 1, 0])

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
        for k in range(count * self.learns_own):
            self.square_gradient[scratch.index[k]] += share * scratch.value[k] * scratch.value[k]

    cdef void step_strip(self, int64_t strip, float rate, Scratch scratch) noexcept nogil:
        cdef int64_t part, first, unit
        cdef float[PAD] slopes
        cdef Step step = self.step
        cdef Step unpenalised = Step(adam=step.adam, rate=rate, l1=0, l2=0)
        step.rate = rate
        memset(&self.shifts[strip, 0], 0, self.weights.hidden_width * sizeof(float))
        memset(&self.label_shifts[strip, 0], 0, self.weights.class_width * sizeof(float))
        for part in range(min(<int64_t>STRIP, self.weights.visible_width - strip * STRIP) // PAD):
            first = strip * STRIP + part * PAD
            memset(slopes, 0, sizeof(slopes))
            for unit in range(first, min(first + PAD, self.weights.n_visible)):
                slopes[unit - first] = self.step_row(unit, step, &self.shifts[strip, 0], scratch)
                if self.weights.n_classes and unit < self.weights.n_visible - self.weights.n_classes:
                    slopes[unit - first] += self.step_direct(unit, step, &self.label_shifts[strip, 0],
                                                             scratch)
            simd.ascend(&unpenalised, &self.visible_gradient[first], PAD, self.weights.a + first,
                        &self.visible_moment[0, first], &self.visible_moment[1, first], NULL)
            if self.learns_own:
                self.step_own(first, unpenalised, slopes)
            if (first + PAD) % WIDE == 0 or first + PAD == self.weights.visible_width:
                self.weights.publish(first - first % WIDE, scratch)

    cdef float step_row(self, int64_t unit, Step step, float *shift, Scratch scratch) noexcept nogil:
        """Steps one unit's weights, and returns the gradient of its own parameter."""
        cdef int64_t k, width = self.weights.hidden_width, stride = self.weights.hidden_stride
        cdef float *row = self.weights.W + unit * stride
        cdef float slope = 0
        cdef Centring centring = Centring(
            mean=self.mu[unit], own_shift=0, means=&self.lam[0], other_shift=shift
        )
        cdef int64_t[2] entries = [0, self.column_size[unit]]
        if not self.centred:
            for k in range(entries[1]):
                self.column_value[unit, k] *= step.rate
            simd.add_rows32(&self.signal[0, 0], stride, width, entries, &self.column_index[unit, 0],
                            &self.column_value[unit, 0], 1, NULL, row, width)
            return 0
        Ascent.list_signal(self, unit, self.signal.shape[0] - 1, -self.mu[unit])
        entries[1] += 1
        simd.add_rows32(&self.signal[0, 0], stride, width, entries, &self.column_index[unit, 0],
                        &self.column_value[unit, 0], 1, scratch.zeros, scratch.row, width)
        if self.reaches is not None:
            memset(scratch.row, 0, self.reaches[unit, 0] * sizeof(float))
            memset(scratch.row + self.reaches[unit, 1], 0, (width - self.reaches[unit, 1]) * sizeof(float))
        if self.weights.units.precision[unit]:
            step = self.weights.units.scaled_step(unit, step)
            slope = self.weights.units.own_gradient(
                unit,
                simd.dot32(row, scratch.row, width) + self.visible_gradient[unit]
                * (self.weights.a[unit] + simd.dot32(row, &self.lam[0], width)),
                self.square_gradient[unit],
                step.l2 * simd.dot32(row, row, width) / 2,
            )
        simd.ascend(&step, scratch.row, width, row, &self.weight_moment[unit, 0, 0],
                    &self.weight_moment[unit, 1, 0], &centring)
        self.weights.a[unit] = self.weights.a[unit] - centring.own_shift
        return slope

    cdef float step_direct(self, int64_t unit, Step step, float *shift, Scratch scratch) noexcept nogil:
        """As ``step_row``, which has listed the unit's signals, for its edges to the label."""
        cdef int64_t width = self.weights.class_width
        cdef float *row = self.weights.D + unit * width
        cdef float slope = 0
        cdef Centring centring = Centring(
            mean=self.mu[unit], own_shift=0, means=&self.label_means[0], other_shift=shift
        )
        cdef int64_t[2] entries = [0, self.column_size[unit]]
        if not (self.learns_direct or self.weights.units.precision[unit]):
            return 0
        simd.add_rows32(&self.label_signal[0, 0], width, width, entries, &self.column_index[unit, 0],
                        &self.column_value[unit, 0], 1, scratch.zeros, scratch.row, width)
        if self.weights.units.precision[unit]:
            step = self.weights.units.scaled_step(unit, step)
            slope = simd.dot32(row, scratch.row, width) + self.visible_gradient[unit] * simd.dot32(
                row, &self.label_means[0], width)
        if not self.learns_direct:
            return slope
        simd.ascend(&step, scratch.row, width, row, &self.direct_moment[unit, 0, 0],
                    &self.direct_moment[unit, 1, 0], &centring)
        self.weights.a[unit] = self.weights.a[unit] - centring.own_shift
        return slope

    cdef void step_own(self, int64_t first, Step step, const float *slopes) noexcept nogil:
        cdef float[PAD] changes
        cdef int64_t unit, j
        cdef float factor
        cdef float *row
        memset(changes, 0, sizeof(changes))
        simd.ascend(&step, slopes, PAD, changes, &self.own_moment[0, first],
                    &self.own_moment[1, first], NULL)
        for unit in range(first, first + PAD):
            if self.weights.units.precision[unit]:
                factor = self.weights.units.move_own(unit, changes[unit - first])
                row = self.weights.W + unit * self.weights.hidden_stride
                self.weights.a[unit] = factor * self.weights.a[unit]
                for j in range(self.weights.n_hidden):
                    row[j] *= factor
                row = self.weights.D + unit * self.weights.class_width
                for j in range(self.weights.n_classes):
                    row[j] *= factor

    cdef void step_hidden_biases(self, float rate) noexcept nogil:
        cdef int64_t strip, j
        cdef float *biases = self.weights.b
        cdef float *label_biases = self.weights.a + self.weights.n_visible - self.weights.n_classes
        cdef Step step = Step(adam=self.step.adam, rate=rate, l1=0, l2=0)
        for j in range(self.weights.n_hidden):
            self.total[j] += self.sparsity_cost * (self.sparsity - self.lam[j])
        simd.ascend(&step, self.total, self.weights.hidden_width, biases, &self.hidden_moment[0, 0],
                    &self.hidden_moment[1, 0], NULL)
        for strip in range(self.n_strips):
            for j in range(self.weights.n_hidden):
                biases[j] -= self.shifts[strip, j]
            for j in range(self.weights.n_classes):
                label_biases[j] -= self.label_shifts[strip, j]
