"""The exact gradient of log p(y | x), in which class c's signal has the share [c = y] - p(c | x)."""

from libc.string cimport memcpy, memset

from skbm._kernels.blocks cimport Span
from skbm._kernels.isa cimport simd

from skbm._kernels.layout import aligned_zeros


cdef class Discriminator:
    """Its signals start at ``first_signal``: one for each row, then each task's classes'.

    If it trains ``alone``, it also leaves p(h | x, y) in the data's signals, for the running means.
    """

    def __init__(self, Ascent ascent, Clamper clamper, float weight, bint alone, int64_t task_size,
                 int64_t first_signal):
        batch_size = clamper.slots.whole.n
        self.ascent, self.clamper, self.weight, self.alone = ascent, clamper, weight, alone
        self.task_size = task_size
        self.input_signals, self.class_signals = first_signal, first_signal + batch_size
        self.inputs = Chains(ascent.weights, batch_size, graded=True)
        self.class_gradient = aligned_zeros((batch_size - 1) // task_size + 1, clamper.n_classes)

    cdef void infer(self, int64_t task, int64_t row, int64_t n, const float *shares,
                    Posterior posterior, Scratch scratch) noexcept nogil:
        cdef int64_t first = task * self.task_size, width = self.inputs.hidden_width, r, c, label
        cdef int64_t n_classes = self.clamper.n_classes, n_inputs = self.clamper.n_inputs
        cdef int64_t classes = self.class_signals + task * n_classes
        cdef Span rows = self.inputs.span(first, n)
        cdef float *visible
        cdef float *signal
        cdef float *label_signal
        cdef const float *offsets = NULL
        cdef float share
        for r in range(n):
            visible = rows.visible + r * self.inputs.visible_width
            memcpy(visible, &self.greys[row + r, 0], n_inputs * sizeof(float))
        self.ascent.weights.up(rows, scratch)
        memset(&self.class_gradient[task, 0], 0, n_classes * sizeof(float))
        memset(&self.ascent.signal[classes, 0], 0,
               n_classes * self.ascent.signal.shape[1] * sizeof(float))
        for r in range(n):
            signal = &self.ascent.signal[self.input_signals + first + r, 0]
            label = self.clamper.labels[row + r]
            label_signal = &self.ascent.label_signal[self.input_signals + first + r, 0]
            memset(signal, 0, width * sizeof(float))
            memset(label_signal, 0, n_classes * sizeof(float))
            if label < 0:
                continue
            if self.offsets is not None:
                offsets = &self.offsets[row + r, 0]
            posterior.infer(self.inputs.span(first + r, 1), offsets, scratch)
            for c in range(n_classes):
                share = (c == label) - posterior.chances[c]
                if abs(share) < 1e-7:  # it would add only denormals, which are slow
                    continue
                share *= self.weight * shares[row + r]
                label_signal[c] = share
                self.class_gradient[task, c] += share
                simd.add_centred(&posterior.means[c, 0], &self.ascent.lam[0], share, width, signal,
                                 &self.ascent.signal[classes + c, 0])
            if self.alone:
                memcpy(&self.ascent.signal[first + r, 0], &posterior.means[label, 0],
                       self.ascent.weights.n_hidden * sizeof(float))

    cdef void collect(self, int64_t n_rows, Scratch scratch) noexcept nogil:
        cdef int64_t n_classes = self.clamper.n_classes, n_inputs = self.clamper.n_inputs, r, task, c
        for r in range(n_rows):
            simd.centre(&self.ascent.signal[self.input_signals + r, 0], scratch.zeros, 1,
                        self.inputs.hidden_width, self.ascent.total)
            self.ascent.count_label_signal(self.input_signals + r, scratch.zeros, 1)
            self.ascent.list_row(self.input_signals + r, self.inputs.span(r, 1).visible, n_inputs, 0,
                                 scratch)
        for task in range((n_rows - 1) // self.task_size + 1):
            for c in range(n_classes):
                self.ascent.list_signal(n_inputs + c, self.class_signals + task * n_classes + c, 1)
                self.ascent.visible_gradient[n_inputs + c] += self.class_gradient[task, c]
