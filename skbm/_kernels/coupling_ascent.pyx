"""One optimiser step of the direct edges between visible columns, along the centred gradient.

With the scores' means m, the gradient of edge (a, b) is sum_r c_r (s_ra - m_a)(s_rb - m_b), where
the shares c_r are positive for data and negative for chains. A weight that lies d from its
centre has the penalty l2 log(1 + d^2) / 2, as under a Student prior: that holds a weak edge back, and
spares a hard rule.
"""

from libc.string cimport memcpy, memset

from skbm._kernels.isa cimport LEVELS, PAD, Run, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded, round_up

cdef enum:
    STRIP = 128 * PAD  # edges


cdef class CouplingAscent:
    """``edges`` holds two rows of scores. Each pair must be among the entries of ``couplings``.

    Each edge's steps are ``paces`` times as long as the optimiser makes them. Its centre is its
    first weight, unless the owner writes ``edge_centres``. It aims for the data's covariance less
    its ``edge_slacks``.
    """

    def __init__(self, CouplingKernels couplings, edges, paces, means, int64_t n_rows, bint adam,
                 float l1, float l2):
        first, second = np.ascontiguousarray(edges, np.int32)
        slots = np.array([couplings.slots(first, second), couplings.slots(second, first)])
        self.couplings, self.first, self.second, self.slots = couplings, first, second, slots
        self.step = Step(adam=adam, rate=0, l1=l1, l2=l2)

        n_edges, width = round_up(len(first)), couplings.table.width
        self.n_strips = (n_edges + STRIP - 1) // STRIP
        self.weights = self.edge_weights = padded(np.asarray(couplings.blocks)[slots[0]], n_edges)
        self.centres = self.edge_centres = padded(self.edge_weights, n_edges)
        self.slacks = self.edge_slacks = aligned_zeros(n_edges)
        self.moments = self.edge_moments = aligned_zeros(2, n_edges)
        self.paces, self.changes = padded(paces, n_edges), aligned_zeros(n_edges)
        self.means, self.tilts = padded(means, width), aligned_zeros(width)
        self.by_row = aligned_zeros(2, round_up(n_rows), width)
        self.by_score = aligned_zeros(2, width, round_up(n_rows))

    cdef void clear(self) noexcept nogil:
        memset(&self.by_row[1, 0, 0], 0, self.by_row.shape[1] * self.by_row.shape[2] * sizeof(float))

    cdef void record(self, int64_t row, const float *visible, float share) noexcept nogil:
        cdef int64_t k
        cdef float *centred = &self.by_row[0, row, 0]
        cdef float *weighted = &self.by_row[1, row, 0]
        cdef const float *means = &self.means[0]
        simd.read_scores(&self.couplings.table, visible, centred)
        for k in range(self.means.shape[0]):
            centred[k] -= means[k]
            weighted[k] = share * centred[k]

    cdef void transpose(self) noexcept nogil:
        cdef int64_t side, strip, n_rows = self.by_row.shape[1], width = self.by_row.shape[2]
        for side in range(2):
            for strip in range(n_rows // PAD):
                simd.transpose_strip(&self.by_row[side, strip * PAD, 0], width, width,
                                     &self.by_score[side, 0, strip * PAD], n_rows)

    cdef void step_strip(self, int64_t strip, float rate) noexcept nogil:
        cdef int64_t e, first = strip * STRIP
        cdef int64_t n_padded = min(self.weights.shape[0] - first, <int64_t>STRIP)
        cdef int64_t n = min(self.first.shape[0] - first, n_padded)
        cdef float *weights = &self.weights[first]
        cdef float *changes = &self.changes[first]
        cdef float[STRIP] slopes
        cdef const float *centres = &self.centres[first]
        cdef const float *slacks = &self.slacks[first]
        cdef float distance, l2 = self.step.l2
        cdef Step step = Step(adam=self.step.adam, rate=rate, l1=self.step.l1, l2=0)
        for e in range(n_padded):
            distance = weights[e] - centres[e]
            slopes[e] = -l2 * distance / (1 + distance * distance) - slacks[e]
        simd.edge_products(&self.by_score[0, 0, 0], &self.by_score[1, 0, 0], self.by_score.shape[2],
                           &self.first[first], &self.second[first], n, slopes)
        memcpy(changes, weights, n_padded * sizeof(float))
        simd.ascend(&step, slopes, n_padded, weights, &self.moments[0, first], &self.moments[1, first],
                    NULL)
        for e in range(n):
            if weights[e]:  # one that the L1 penalty has set to zero stays there
                weights[e] = changes[e] + self.paces[first + e] * (weights[e] - changes[e])
            changes[e] = weights[e] - changes[e]
            self.couplings.blocks[self.slots[0, first + e]] = weights[e]
            self.couplings.blocks[self.slots[1, first + e]] = weights[e]

    cdef void recentre(self, float *biases) noexcept nogil:
        """A centred step leaves the fields at the means alone, and so moves the plain biases."""
        cdef int64_t e, r, k, unit
        cdef Run run
        cdef const float *curve
        memset(&self.tilts[0], 0, self.tilts.shape[0] * sizeof(float))
        for e in range(self.first.shape[0]):
            self.tilts[self.first[e]] += self.changes[e] * self.means[self.second[e]]
            self.tilts[self.second[e]] += self.changes[e] * self.means[self.first[e]]
        for r in range(self.couplings.table.n_runs):
            run = self.couplings.table.runs[r]
            for k in range(run.n_scores):
                if run.kind != LEVELS:
                    biases[run.unit + k] -= self.tilts[run.score + k]
                    continue
                curve = self.couplings.table.curves + k * self.couplings.table.stride
                for unit in range(run.unit, run.unit + run.n_units):
                    biases[unit] -= self.tilts[run.score + k] * curve[unit]
