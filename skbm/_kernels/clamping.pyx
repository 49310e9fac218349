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

    def load(self, const float[:, ::1] values, float[:, ::1] imputed, const int32_t[::1] labels):
        """``imputed`` (in and out, or None) is ``values`` with the missing ones as now drawn."""
        self.values, self.imputed, self.labels = values, imputed, labels

    cdef bint has_missing(self, int64_t row, Scratch scratch) noexcept nogil:
        return self.imputed is not None and isnan(
            simd.dot32(&self.values[row, 0], scratch.zeros, self.n_inputs)
        )

    cdef void clamp(self, int64_t first, int64_t n, int64_t row, Posterior posterior,
                    Scratch scratch) noexcept nogil:
        """Fills n slots from the rows at ``row``. Incomplete neighbours sweep together."""
        cdef int64_t r, n_waiting = 0
        for r in range(n + 1):
            if r < n and self.fill_slot(self.slots.span(first + r, 1), row + r, posterior, scratch):
                n_waiting += 1
            elif n_waiting:
                self.redraw_missing(self.slots.span(first + r - n_waiting, n_waiting), row + r - n_waiting,
                                 scratch)
                n_waiting = 0

    cdef bint fill_slot(self, Span slot, int64_t row, Posterior posterior, Scratch scratch) noexcept nogil:
        """Returns whether the row has missing values."""
        cdef int64_t size = self.n_inputs * sizeof(float)
        cdef int32_t label = self.labels[row] if self.n_classes else 0
        cdef bint incomplete = self.has_missing(row, scratch)
        memcpy(slot.visible, <const float *>&self.imputed[row, 0] if incomplete else &self.values[row, 0], size)
        if label < 0:
            posterior.draw_label(slot, scratch)
        elif self.n_classes:
            posterior.set_label(slot.visible, label)
        return incomplete

    cdef void redraw_missing(self, Span slots, int64_t row, Scratch scratch) noexcept nogil:
        cdef int64_t _, r, width = self.weights.visible_width, size = self.n_inputs * sizeof(float)
        memcpy(slots.known, slots.visible, slots.n * width * sizeof(float))
        for r in range(slots.n):
            memcpy(slots.known + r * width, &self.values[row + r, 0], size)
        slots = scratch.follow(slots, False)
        for _ in range(GAP_SWEEPS):
            self.weights.up(slots, scratch)
            self.weights.draw_hidden(slots, NULL)
            self.weights.down(slots, scratch)
            self.weights.draw_visible(slots, NULL, scratch)
        for r in range(slots.n):
            memcpy(&self.imputed[row + r, 0], slots.visible + r * width, size)
