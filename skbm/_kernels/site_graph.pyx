"""A Potts model that couples only some pairs of sites. It has the methods of ``sites.Sites``.

Each pair i < j has one block, by (state of i, state of j).
"""

from libc.math cimport expf
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from skbm._kernels.isa cimport MOST_STATES, PAD, TILE, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, round_up


cdef class Lanes:
    """Working memory for one site of some sequences: their fields, as sums of one row each."""

    cdef float[:, ::1] fields, rows
    cdef int64_t[::1] start
    cdef int32_t[::1] index
    cdef float[::1] ones

    def __init__(self, int64_t count, int64_t width):
        self.fields, self.rows = aligned_zeros(count, width), aligned_zeros(MOST_STATES, width)
        self.start, self.index = np.arange(count + 1, dtype=np.int64), np.zeros(count, np.int32)
        self.ones = np.ones(count, np.float32)


cdef class SiteGraph:
    """A site's neighbours, and the numbers of their pairs, lie from its ``start`` to the next."""

    cdef const int64_t[::1] start, firsts
    cdef const int32_t[::1] neighbours, pairs
    cdef const float[:, :, ::1] blocks
    cdef const float[::1] fields
    cdef int64_t q, width

    def __init__(self, const int64_t[::1] start, const int32_t[::1] neighbours,
                 const int32_t[::1] pairs, const float[:, :, ::1] blocks, const int64_t[::1] firsts,
                 const float[::1] fields):
        self.start, self.neighbours, self.pairs, self.blocks = start, neighbours, pairs, blocks
        self.firsts, self.fields, self.q = firsts, fields, blocks.shape[1]
        self.width = round_up(self.q)
        assert self.q <= MOST_STATES

    cdef void add_up(self, int64_t site, const int32_t[:, :, ::1] held, Lanes lanes) noexcept nogil:
        cdef int64_t k, g, c, a, b, other, q = self.q, n = held.shape[0] * PAD
        cdef const float *block
        for c in range(n):
            memcpy(&lanes.fields[c, 0], &self.fields[self.firsts[site]], q * sizeof(float))
        for k in range(self.start[site], self.start[site + 1]):
            other, block = self.neighbours[k], &self.blocks[self.pairs[k], 0, 0]
            for a in range(q):
                for b in range(q):
                    lanes.rows[a, b] = block[a * q + b] if other < site else block[b * q + a]
            for g in range(held.shape[0]):
                for c in range(PAD):
                    lanes.index[g * PAD + c] = <int32_t>(
                        <uint32_t>held[g, other, c] // TILE - self.firsts[other])
            simd.add_rows32(&lanes.rows[0, 0], self.width, self.width, &lanes.start[0],
                            &lanes.index[0], &lanes.ones[0], n, NULL, &lanes.fields[0, 0], self.width)

    cdef double log_weight(self, const int32_t *lane, const float *base) noexcept nogil:
        """-E, less any base's own sum."""
        cdef int64_t site, k, unit, other
        cdef double total = 0
        for site in range(self.firsts.shape[0]):
            unit = lane[site * PAD] // TILE
            total += self.fields[unit] - (base[unit] if base != NULL else 0)
            for k in range(self.start[site], self.start[site + 1]):
                other = self.neighbours[k]
                if other > site:
                    total += self.blocks[self.pairs[k], unit - self.firsts[site],
                                         lane[other * PAD] // TILE - self.firsts[other]]
        return total

    def sweep(self, int32_t[:, :, ::1] held, const int32_t[:, :, ::1] movable,
              const float[:, ::1] bases, const int64_t[::1] base_of, uint32_t[:, ::1] streams,
              const double[:, :] betas, double before, double[::1] log_importance):
        cdef int64_t n = held.shape[0] * PAD, t, site, k, a, best
        cdef Lanes lanes = Lanes(n, self.width)
        cdef float[MOST_STATES] scores
        cdef float beta
        cdef const float *base
        with nogil:
            for t in range(betas.shape[0]):
                for k in range(n if log_importance is not None else 0):
                    log_importance[k] += (betas[t, 0] - before) * self.log_weight(
                        &held[k // PAD, 0, k % PAD], &bases[base_of[k], 0])
                before = betas[t, 0]
                for site in range(held.shape[1]):
                    self.add_up(site, held, lanes)
                    for k in range(n):
                        # Clamped sites draw too, so that no chain's noise follows another's clamp.
                        simd.gumbel_noise(&streams[k // PAD, 0], self.width, scores)
                        if movable is not None and not movable[k // PAD, site, k % PAD]:
                            continue
                        beta, best = <float>betas[t, min(k, betas.shape[1] - 1)], 0
                        base = &bases[base_of[k], self.firsts[site]]
                        for a in range(self.q):
                            scores[a] += beta * lanes.fields[k, a] + (1 - beta) * base[a]
                            best = a if scores[a] > scores[best] else best
                        held[k // PAD, site, k % PAD] = <int32_t>((self.firsts[site] + best) * TILE)

    def log_weights(self, const int32_t[:, :, ::1] held, double[::1] out):
        cdef int64_t k
        with nogil:
            for k in range(out.shape[0]):
                out[k] = self.log_weight(&held[k // PAD, 0, k % PAD], NULL)

    def means(self, int64_t tile, const int32_t[:, :, ::1] held):
        cdef int64_t n = held.shape[0] * PAD, per_tile = TILE // self.q, site, k, a
        cdef Lanes lanes = Lanes(n, self.width)
        result = aligned_zeros(n, TILE)
        cdef float[:, ::1] out = result
        cdef float peak, total
        cdef float *own
        with nogil:
            for site in range(tile * per_tile, min((tile + 1) * per_tile, held.shape[1])):
                self.add_up(site, held, lanes)
                for k in range(n):
                    own, peak, total = &out[k, self.firsts[site] % TILE], lanes.fields[k, 0], 0
                    for a in range(self.q):
                        peak = max(peak, lanes.fields[k, a])
                    for a in range(self.q):
                        own[a] = expf(lanes.fields[k, a] - peak)
                        total += own[a]
                    for a in range(self.q):
                        own[a] /= total
        return result


def pair_sums(
    const int32_t[:, ::1] pairs,
    const float[:, :, ::1] residuals,  # (site, sequence, padded state)
    const int64_t[:, ::1] start,       # for each site, where each state's sequences begin
    const int32_t[:, ::1] members,     # and those sequences
    const float[::1] ones,
    float[:, :, ::1] out,
):
    """For each pair, the sum of residual x indicator, and its mirror image, over two."""
    cdef int64_t width = residuals.shape[2], q = out.shape[1], k, a, b, end, own, other
    cdef float[:, :, ::1] sums = aligned_zeros(2, q + 1, width)
    with nogil:
        for k in range(pairs.shape[0]):
            for end in range(2):
                own, other = pairs[k, end], pairs[k, 1 - end]
                simd.add_rows32(&residuals[other, 0, 0], width, width, &start[own, 0],
                                &members[own, 0], &ones[0], q, &sums[0, q, 0], &sums[end, 0, 0], width)
            for a in range(q):
                for b in range(q):
                    out[k, a, b] = (sums[0, a, b] + sums[1, b, a]) / 2
