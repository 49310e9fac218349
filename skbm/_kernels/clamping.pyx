"""The clamped phase of a restricted machine: data rows, with whatever they lack drawn."""

from libc.math cimport isnan
from libc.string cimport memcpy

from skbm._kernels.isa cimport simd

cdef int64_t GAP_SWEEPS = 3  # each time that a row comes round; its chain persists, so few will do


cdef class Clamper:
    def __init__(self, Weights weights, int64_t batch_size, int64_t n_classes, bint graded):
        self.weights = weights
        self.n_inputs, self.n_classes = weights.n_visible - n_classes, n_classes
        self.slots = Chains(weights, batch_size, clamped=True, graded=graded)

    def load(self, const float[:, ::1] values, float[:, ::1] filled, const int32_t[::1] labels):
        """``filled`` (in and out, or None) is ``values`` with the state of each gap."""
        self.values, self.filled, self.labels = values, filled, labels

    cdef bint has_gaps(self, int64_t row, Scratch scratch) noexcept nogil:
        return self.filled is not None and isnan(
            simd.dot32(&self.values[row, 0], scratch.zeros, self.n_inputs)
        )

    cdef void clamp(self, Span slot, int64_t row, Posterior posterior, Scratch scratch) noexcept nogil:
        cdef int64_t size = self.n_inputs * sizeof(float)
        cdef int32_t label = self.labels[row] if self.n_classes else 0
        cdef bint gaps = self.has_gaps(row, scratch)
        memcpy(slot.visible, <const float *>&self.filled[row, 0] if gaps else &self.values[row, 0], size)
        if label < 0:
            posterior.draw_label(slot, scratch)
        elif self.n_classes:
            posterior.set_label(slot.visible, label)
        if not gaps:
            return
        self.redraw_gaps(slot, row, scratch)
        memcpy(&self.filled[row, 0], slot.visible, size)

    cdef void redraw_gaps(self, Span slot, int64_t row, Scratch scratch) noexcept nogil:
        cdef int64_t _
        memcpy(slot.known, slot.visible, self.weights.visible_width * sizeof(float))
        memcpy(slot.known, &self.values[row, 0], self.n_inputs * sizeof(float))
        for _ in range(GAP_SWEEPS):
            self.weights.up(slot, scratch)
            self.weights.draw_hidden(slot, NULL)
            self.weights.down(slot, scratch)
            self.weights.draw_visible(slot, NULL, scratch)
