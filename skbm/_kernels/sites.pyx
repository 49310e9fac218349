"""Sweeps, energies and conditionals of a Potts model, for groups of PAD sequences.

``held`` is by (group, site, lane), and has TILE times the unit that is on.
"""

from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t

from skbm._kernels.isa cimport MOST_STATES, PAD, TILE, Potts, Sequences, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros

SIZES = TILE, MOST_STATES


cdef class Sites:
    """Borrows a model's arrays, as ``Potts`` in ``vector/kernels.h`` describes them."""

    cdef Potts potts
    cdef tuple arrays

    def __init__(self, int64_t n_sites, int n_states, const unsigned char[::1] table, float step,
                 const float[::1] fields):
        per_tile = TILE // n_states
        n_tiles = (n_sites + per_tile - 1) // per_tile
        # A site's states are read in whole vectors, which can reach into a spare row.
        assert n_states <= MOST_STATES and fields.shape[0] > n_tiles * TILE
        assert table.shape[0] >= (n_tiles * n_tiles * TILE + 1) * TILE * (2 if step else 4)
        self.arrays = table, fields
        self.potts = Potts(n_sites=n_sites, n_tiles=n_tiles, n_states=n_states, per_tile=per_tile,
                           table=&table[0], step=step, fields=&fields[0])

    def coarsen(self, float step):
        """For a 16-bit table that has been rounded again."""
        assert step and self.potts.step
        self.potts.step = step

    cdef inline float *sums_of(self, float *sums, int64_t group) noexcept nogil:
        return sums + group * PAD * (TILE // 2 if self.potts.step else TILE)

    def sweep(
        self,
        int32_t[:, :, ::1] held,           # in and out
        const int32_t[:, :, ::1] movable,  # or None: all ones, or zero
        const float[:, ::1] bases,
        const int64_t[::1] base_of,
        uint32_t[:, ::1] streams,          # in and out
        const double[:, :] betas,          # (sweep, lane), or one column for all the lanes
        double before,                     # the beta before the first
        double[::1] log_importance,        # in and out, or None
    ):
        cdef int64_t n_groups = held.shape[0], t, tile, g, c, k
        cdef float[:, ::1] sums = aligned_zeros(n_groups * PAD + 1, TILE)
        cdef double[::1] gains = np.empty(n_groups * PAD)
        cdef Sequences group
        cdef unsigned char[::1] moves = np.ones(self.potts.n_tiles, np.uint8)
        if movable is not None:
            firsts = np.arange(0, held.shape[1], self.potts.per_tile)
            moves = np.add.reduceat(np.any(movable, (0, 2)), firsts, dtype=bool).view(np.uint8)
        with nogil:
            for t in range(betas.shape[0]):
                if log_importance is not None:
                    self.write_log_weights(held, bases, base_of, 1, -1, gains)
                    for k in range(n_groups * PAD):
                        log_importance[k] += (betas[t, 0] - before) * gains[k]
                    before = betas[t, 0]
                for tile in range(self.potts.n_tiles):
                    if not moves[tile]:
                        continue
                    simd.sum_tile(&self.potts, tile, &held[0, 0, 0], n_groups, &sums[0, 0])
                    for g in range(n_groups):
                        group.held, group.rng, group.tempered = &held[g, 0, 0], &streams[g, 0], False
                        group.movable = NULL
                        if movable is not None:
                            group.movable = &movable[g, 0, 0]
                        for c in range(PAD):
                            group.betas[c] = <float>betas[t, min(g * PAD + c, betas.shape[1] - 1)]
                            group.bases[c] = &bases[base_of[g * PAD + c], 0]
                            group.tempered |= group.betas[c] != 1
                        simd.draw_tile(&self.potts, tile, &group, self.sums_of(&sums[0, 0], g))

    cdef void write_log_weights(self, const int32_t[:, :, ::1] held, const float[:, ::1] bases,
                                const int64_t[::1] base_of, double beta, double base_share,
                                double[::1] out) noexcept nogil:
        cdef Potts *potts = &self.potts
        cdef int64_t site, other, g, c, unit, column
        cdef const int32_t *lane
        cdef int32_t whole
        cdef double total
        out[:] = 0
        for site in range(potts.n_sites):
            for g in range(held.shape[0]):
                for c in range(PAD):
                    lane, whole, total = &held[g, 0, c], 0, 0
                    unit = lane[site * PAD] // TILE
                    column = unit // TILE * potts.n_tiles * TILE * TILE + unit % TILE
                    if potts.step:
                        for other in range(site):
                            whole += (<const int16_t *>potts.table + column)[lane[other * PAD]]
                    else:
                        for other in range(site):
                            total += (<const float *>potts.table + column)[lane[other * PAD]]
                    total += whole * <double>potts.step + potts.fields[unit]
                    out[g * PAD + c] += beta * total
                    if base_share:
                        out[g * PAD + c] += base_share * bases[base_of[g * PAD + c], unit]

    def log_weights(self, const int32_t[:, :, ::1] held, double[::1] out):
        """Writes -E for each lane."""
        cdef const float[:, ::1] no_bases = None
        cdef const int64_t[::1] no_base_of = None
        with nogil:
            self.write_log_weights(held, no_bases, no_base_of, 1, 0, out)

    def means(self, int64_t tile, const int32_t[:, :, ::1] held):
        """p(state | the other sites), by (lane, unit of the tile)."""
        cdef int64_t n_groups = held.shape[0], g
        result = aligned_zeros(n_groups * PAD, TILE)
        cdef float[:, ::1] sums = aligned_zeros(n_groups * PAD + 1, TILE), out = result
        with nogil:
            simd.sum_tile(&self.potts, tile, &held[0, 0, 0], n_groups, &sums[0, 0])
            for g in range(n_groups):
                simd.tile_means(&self.potts, tile, &held[g, 0, 0], self.sums_of(&sums[0, 0], g),
                                &out[g * PAD, 0])
        return result


def weigh_neighbours(const signed char[:, ::1] sequences, const signed char[:, :, ::1] panels,
                     const double[:, ::1] weights, int32_t allowed):
    """For each sequence, the weight of those that differ from it at ``allowed`` sites or fewer.

    They come by (panel, site, TILE).
    """
    cdef int64_t panel, k
    result = np.zeros(sequences.shape[0])
    cdef double[::1] out = result
    with nogil:
        for panel in range(panels.shape[0]):
            for k in range(sequences.shape[0]):
                out[k] += simd.weigh_neighbours(&sequences[k, 0], &panels[panel, 0, 0],
                                                &weights[panel, 0], sequences.shape[1], allowed)
    return result
