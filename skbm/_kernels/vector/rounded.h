/* Products of bits with weights that were rounded to 16 bits. */
#pragma once
#include "reals.h"

typedef int16_t v16 VECTOR;
typedef int16_t short16 __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

INLINE vf widen(const int16_t *values) {
#if LANES == 16 && !defined(SKBM_SIMDE) /* which lacks these conversions */
    return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256((const void *)values)));
#elif LANES == 8
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)values)));
#else
    return __builtin_convertvector(__builtin_convertvector(AT(short16, values), vi), vf);
#endif
}

/* Taking a row away is adding its complement, and one. */
INLINE void add_tile16(const int16_t *matrix, int64_t stride, const int64_t *start,
                       const int32_t *index, const float *signs, int64_t n_rows, int16_t *out,
                       int64_t out_stride, int n_vectors) {
    for (int64_t r = 0; r < n_rows; r++, out += out_stride) {
        if (start[r] == start[r + 1]) continue;
        OPAQUE(out);
        v16 sums[13], ones = {0};
        UNROLL for (int p = 0; p < n_vectors; p++) sums[p] = AT(v16, out + 2 * p * LANES);
        for (int64_t k = start[r]; k < start[r + 1]; k++) {
            const int16_t *row = matrix + index[k] * stride;
            OPAQUE(row);
            v16 minus = (v16)((vi)SPLAT(vf, signs[k]) >> 31);
            ones -= minus;
            UNROLL for (int p = 0; p < n_vectors; p++) sums[p] += AT(v16, row + 2 * p * LANES) ^ minus;
        }
        UNROLL for (int p = 0; p < n_vectors; p++) AT(v16, out + 2 * p * LANES) = sums[p] + ones;
    }
}

/* out += CSR rows @ matrix, for entries of 1 or -1. It works on multiples of WIDE columns. */
static void add_rows16(const int16_t *matrix, int64_t stride, int64_t width, const int64_t *start,
                       const int32_t *index, const float *signs, int64_t n_rows, int16_t *out,
                       int64_t out_stride) {
#define CASE(n_vectors)                                                                            \
    case n_vectors:                                                                                \
        add_tile16(matrix + i, stride, start, index, signs, n_rows, out + i, out_stride,           \
                   n_vectors);                                                                     \
        break;
    int64_t left = (width + 2 * LANES - 1) / (2 * LANES), i = 0;
    for (int64_t n_tiles = (left + 12) / 13; n_tiles; n_tiles--) {
        int64_t size = left / n_tiles;
        switch (size) {
            CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7)
            CASE(8) CASE(9) CASE(10) CASE(11) CASE(12) CASE(13)
        }
        left -= size, i += 2 * LANES * size;
    }
#undef CASE
}

/* fields = bias + step * sums */
static void widen_sums(const int16_t *sums, float step, const float *bias, int64_t width,
                       float *fields) {
    for (int64_t i = 0; i < width; i += LANES)
        AT(vf, fields + i) = AT(vf, bias + i) + step * widen(sums + i);
}

/* Adding this leaves the nearest whole number in the low bits. */
#define ROUNDER 0x1.8p23f

/* Rounds two rows, each alone and as pairs that a transpose of 32-bit words keeps together. */
static void round_rows(const float *rows, int64_t stride, float step, int64_t width, int16_t *out,
                       int64_t out_stride, float *pairs) {
    for (int64_t i = 0; i < width; i += LANES) {
        vi even = (vi)(AT(vf, rows + i) * (1 / step) + ROUNDER) & 0xffff;
        vi odd = (vi)(AT(vf, rows + stride + i) * (1 / step) + ROUNDER) & 0xffff;
        AT(short16, out + i) = __builtin_convertvector(even, short16);
        AT(short16, out + out_stride + i) = __builtin_convertvector(odd, short16);
        AT(vu, pairs + i) = (vu)even | (vu)odd << 16;
    }
}

/* Adds the row's positive and negative parts to the columns' two sums. Returns its own larger. */
static float add_reaches(const float *row, int64_t width, float *ups, float *downs) {
    vf up = {0}, down = {0};
    for (int64_t i = 0; i < width; i += LANES) {
        vf weight = AT(vf, row + i), rise = (vf)((vi)weight & (weight > 0));
        up += rise, down += rise - weight;
        AT(vf, ups + i) += rise, AT(vf, downs + i) += rise - weight;
    }
    return fmaxf(sum_lanes32(up), sum_lanes32(down));
}
