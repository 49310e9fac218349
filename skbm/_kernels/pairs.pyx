"""A Potts model's pair statistics, and the rounding of its couplings, a column of tiles at a time.

A table is by (tile, unit, unit of the tile). A triangle has only the tiles on or below the
diagonal, each as a table has it, so that tile (i, j) is at i (i + 1) / 2 + j.
"""

from libc.stdint cimport int16_t, int32_t, int64_t
from libc.string cimport memset

from skbm._kernels.isa cimport PAD, TILE, simd

from skbm._kernels.layout import aligned_zeros

cdef enum:
    AREA = TILE * TILE


cdef void transpose(const float *tile, float *out) noexcept nogil:
    cdef int64_t strip
    for strip in range(TILE // PAD):
        simd.transpose_strip(tile + strip * PAD * TILE, TILE, TILE, out + strip * PAD, TILE)


def add_covariances(
    const float[:, ::1] residuals,  # (sequence, TILE)
    const int64_t[::1] start,       # for each unit, the sequences that have it on, and their shares
    const int32_t[::1] index,
    const float[::1] shares,
    const float[::1] total,         # of all the residuals, by their shares
    const float[::1] means,
    const int64_t[::1] firsts,      # each site's first unit
    const int64_t[::1] omitted,     # each site's commonest unit, which lists no sequences
    int n_states,
    bint fresh,
    float[:, ::1] out,              # in, unless fresh, and out: (unit, TILE)
):
    """Adds each sequence's share of residual x (unit - mean). A site's rows add up to zero."""
    cdef int64_t site, unit
    cdef float *row
    cdef float *rest
    with nogil:
        if fresh:
            memset(&out[0, 0], 0, out.shape[0] * TILE * sizeof(float))
        for site in range(firsts.shape[0]):
            simd.add_rows32(&residuals[0, 0], TILE, TILE, &start[firsts[site]], &index[0],
                            &shares[0], n_states, NULL, &out[firsts[site], 0], TILE)
            rest = &out[omitted[site], 0]
            memset(rest, 0, TILE * sizeof(float))
            for unit in range(firsts[site], firsts[site] + n_states):
                if unit != omitted[site]:
                    row = &out[unit, 0]
                    simd.take_and_balance(&total[0], means[unit], row, rest)


def fold(const float[:, :, ::1] table, int64_t i, const float[::1] between_sites,
         float[:, ::1] out):
    """Writes row i of the triangle of (table + its transpose) / 2, without a site's own pairs."""
    cdef int64_t j, k
    cdef float turned[AREA]
    with nogil:
        for j in range(i + 1):
            transpose(&table[j, i * TILE, 0], &out[j, 0])
            simd.blend(&table[i, j * TILE, 0], &out[j, 0], 0.5, AREA, &out[j, 0])
        transpose(&out[i, 0], turned)  # a pair that is stored twice must be equal to the last bit
        for k in range(AREA):
            out[i, k] = (out[i, k] + turned[k]) / 2 * between_sites[k]


def round_column(const float[:, ::1] triangle, int64_t i, int n_states, const float[::1] means,
                 float step, int16_t[:, ::1] out):
    """Writes tile i of a table in whole steps.

    Returns the most steps that each of its units could gather, and the mean of what it gathers.
    """
    cdef int64_t j
    result, scratch = aligned_zeros(2, TILE), aligned_zeros(AREA)
    cdef float[:, ::1] sums = result
    cdef float[::1] turned = scratch
    cdef const float *tile
    with nogil:
        for j in range(out.shape[0] // TILE):
            if j <= i:
                tile = &triangle[i * (i + 1) // 2 + j, 0]
            else:
                transpose(&triangle[j * (j + 1) // 2 + i, 0], &turned[0])
                tile = &turned[0]
            simd.round_tile(tile, TILE // n_states, n_states, &means[j * TILE], step,
                            &out[j * TILE, 0], &sums[0, 0], &sums[1, 0])
    return result
