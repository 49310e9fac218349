/* Sweeps of a graph whose weights are small whole numbers: a lane is 8 or 16 bits wide.
 *
 * Noise would cost more than the fields, so the chains of a bundle share one pool of it for each
 * sweep. No chain reads a value twice, so each alone is an exact Markov chain. They read it at
 * different units and with random signs, but a hot sweep is hot for all: this is for searches and
 * for training, not for samples. */
#pragma once
#include "cached.h"
#include "rounded.h"

typedef int8_t v8 VECTOR;
typedef int8_t short8 __attribute__((vector_size(LANES), aligned(1), may_alias));

enum { ROW_PARTS = BUNDLE_BYTES / sizeof(vi) };

#define NARROW 8
#define lane int8_t
#define vn v8
#define shortn short8
#define NAME(name) name##8
#include "narrow.inc"

#define NARROW 16
#define lane int16_t
#define vn v16
#define shortn short16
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
            Block block = read_block(group, rule, &rng, first, c);
            v16 fields[BLOCK_PARTS], limits[BLOCK_PARTS];
            UNROLL for (int p = 0; p < BLOCK / LANES; p++)
                ((short16 *)limits)[p] = floors16(block.limits[p]);
            memcpy(fields, all_fields + c * stride + first, sizeof fields);
            uint64_t left = block.movable;
            for (int k; (k = next_flip(block_draws16(fields, limits), block.on, &left, first, c,
                                       group, &flips)) >= 0;) {
                const v16 *row = (const v16 *)(graph->dense + (first + k) * stride + first);
                int16_t minus = -(int)(block.on >> k & 1);
                UNROLL for (int p = 0; p < BLOCK_PARTS; p++) fields[p] += (row[p] ^ minus) - minus;
            }
            flips.start[c + 1] = flips.count;
        }
        add_rows16(graph->dense, stride, width, flips.start, flips.units, flips.changes,
                   group->n_chains, all_fields, stride);
    }
    store_rng(group->rng, rng);
}
