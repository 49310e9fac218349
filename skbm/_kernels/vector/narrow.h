/* Sweeps of a graph whose weights are small whole numbers: a lane is 8 or 16 bits wide.
 *
 * Noise costs more than the fields, so the chains of a search may share one pool of it for each
 * sweep. No chain reads a value twice, so each alone is an exact Markov chain. But a hot sweep is
 * then hot for all, and the chains are not independent. Without a pool they are. */
#pragma once
#include "cached.h"
#include "rounded.h"
#include "thresholds.h"

typedef int8_t v8 VECTOR;

enum { ROW_PARTS = BUNDLE_BYTES / sizeof(vi) };

/* The lanes of two vectors in one, each clipped to half its width, in whatever order is fastest. */
#if LANES == 16
#define PACK(bits, a, b) _mm512_packs_epi##bits((__m512i)(a), (__m512i)(b))
#elif LANES == 8
#define PACK(bits, a, b) _mm256_packs_epi##bits((__m256i)(a), (__m256i)(b))
#elif defined(__SSE2__)
#define PACK(bits, a, b) _mm_packs_epi##bits((__m128i)(a), (__m128i)(b))
#else
#define PACK(bits, a, b) pack##bits(a, b)
#define PORTABLE_PACK(bits, type, top)                                                             \
    INLINE type pack##bits(type a, type b) {                                                       \
        const type high = (type){0} + top, low = ~high;                                            \
        a = CHOOSE(a > high, high, CHOOSE(a < low, low, a));                                       \
        b = CHOOSE(b > high, high, CHOOSE(b < low, low, b));                                       \
        return (a & (2 * top + 1)) | b * (2 * top + 2);                                            \
    }
PORTABLE_PACK(32, vi, 32767)
PORTABLE_PACK(16, v16, 127)
#endif

INLINE v16 thresholds16(Rng *rng, int metropolis, float temperature) {
    Pair pair = whole_thresholds(rng, metropolis, temperature);
    return (v16)PACK(32, pair.first, pair.second);
}

INLINE v8 thresholds8(Rng *rng, int metropolis, float temperature) {
    v16 first = thresholds16(rng, metropolis, temperature);
    return (v8)PACK(16, first, thresholds16(rng, metropolis, temperature));
}

#define NARROW 8
#define lane int8_t
#define vn v8
#define NAME(name) name##8
#include "narrow.inc"

#define NARROW 16
#define lane int16_t
#define vn v16
#define NAME(name) name##16
#include "narrow.inc"

static void cache_fields16(const Narrow *graph, Group *group) {
    for (int c = 0; c < group->n_chains; c++) {
        int16_t *fields = (int16_t *)group->fields + c * graph->stride;
        for (int64_t unit = 0; unit < graph->n_units; unit++) fields[unit] = graph->biases[unit];
        for (int64_t unit = 0; unit < graph->n_units; unit++) {
            const int16_t *row = graph->dense + unit * graph->stride;
            for (int64_t i = 0; group->on[unit] >> c & 1 && i < graph->n_units; i += 2 * LANES)
                AT(v16, fields + i) += AT(v16, row + i);
        }
    }
}

enum { BLOCK_PARTS = BLOCK / (2 * LANES) };

INLINE uint64_t block_draws16(const v16 *fields, const v16 *limits) {
    uint64_t drawn = 0;
    UNROLL for (int p = 0; p < BLOCK_PARTS; p += 2) {
        v16 low = fields[p] > limits[p], high = fields[p + 1] > limits[p + 1];
#if LANES == 16
        uint64_t bits = _mm512_movepi16_mask((__m512i)low);
        bits |= (uint64_t)_mm512_movepi16_mask((__m512i)high) << 32;
#elif LANES == 8
        __m256i bytes = _mm256_packs_epi16((__m256i)low, (__m256i)high);
        uint64_t bits = (uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xd8));
#elif defined(__SSE2__)
        uint64_t bits = _mm_movemask_epi8(_mm_packs_epi16((__m128i)low, (__m128i)high));
#else
        uint64_t bits = 0;
        UNROLL for (int k = 0; k < 8; k++) bits |= (low[k] & 1) << k | (high[k] & 256) << k;
#endif
        drawn |= bits << 2 * LANES * p;
    }
    return drawn;
}

/* As sweep_dense. Its noise is fresh for each chain, and its sums never drift. */
static void sweep_dense16(const Narrow *graph, Group *group, const Rule *rule) {
    Rng rng = load_rng(group->rng);
    int64_t stride = graph->stride, width = (graph->n_units + PAD - 1) / PAD * PAD;
    int16_t *all_fields = (int16_t *)group->fields;
    Flips flips;
    for (int64_t first = 0; first < graph->n_units; first += BLOCK) {
        flips.start[0] = flips.count = 0;
        for (int c = 0; c < group->n_chains; c++) {
            uint64_t on = chain_bits(group->on + first, c);
            float temperature = fminf(rule->temperatures[c], HOTTEST);
            v16 fields[BLOCK_PARTS], limits[BLOCK_PARTS], states[BLOCK_PARTS];
            UNROLL for (int p = 0; p < BLOCK_PARTS; p++)
                limits[p] = thresholds16(&rng, rule->metropolis, temperature);
            if (rule->metropolis) {
                spread_word16((uint32_t)on, states);
                spread_word16(on >> GROUP, states + ROW_PARTS);
                UNROLL for (int p = 0; p < BLOCK_PARTS; p++) limits[p] ^= states[p];
            }
            memcpy(fields, all_fields + c * stride + first, sizeof fields);
            uint64_t left = chain_bits(group->movable + first, c);
            for (int k; (k = next_flip(block_draws16(fields, limits), on, &left, first, c,
                                       group, &flips)) >= 0;) {
                const v16 *row = (const v16 *)(graph->dense + (first + k) * stride + first);
                int16_t minus = -(int)(on >> k & 1);
                UNROLL for (int p = 0; p < BLOCK_PARTS; p++) fields[p] += (row[p] ^ minus) - minus;
            }
            flips.start[c + 1] = flips.count;
        }
        add_rows16(graph->dense, stride, width, flips.start, flips.units, flips.changes,
                   group->n_chains, all_fields, stride);
    }
    store_rng(group->rng, rng);
}
