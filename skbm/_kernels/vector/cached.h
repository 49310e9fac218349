/* Sequential sweeps that keep every unit's field and pay for a row of W only on a flip. */
#pragma once
#include "lanes.h"
#include "reals.h"

static void cache_fields(const Graph *graph, Group *group) {
    for (int64_t unit = 0; unit < graph->n_units; unit++) {
        vf fields[PARTS];
        lane_fields(graph, group->on, unit, fields);
        for (int c = 0; c < group->n_chains; c++)
            group->fields[c * graph->stride + unit] = ((float *)fields)[c];
    }
}

/* One chain's view of BLOCK units. A unit keeps its state until its visit, so all the
 * thresholds can be drawn first. */
typedef struct {
    vf limits[BLOCK / LANES];
    uint64_t on, movable;
} Block;

INLINE uint64_t chain_bits(const uint32_t *words, int chain) {
    uint64_t bits = 0;
    UNROLL for (int k = 0; k < BLOCK; k += LANES)
        bits |= (uint64_t)sign_bits((vi)(AT(vu, words + k) << (31 - chain))) << k;
    return bits;
}

INLINE Block read_block(const Group *group, const Rule *rule, Rng *rng, int64_t first, int chain) {
    Block block;
    const vf temperature = SPLAT(vf, rule->temperatures[chain]);
    block.on = chain_bits(group->on + first, chain);
    block.movable = chain_bits(group->movable + first, chain);
    if (rule->metropolis) {
        for (int p = 0; p < BLOCK / LANES; p++) {
            vi on = AT(vi, group->on + first + p * LANES) >> chain & 1;
            vf sign = __builtin_convertvector(2 * on - 1, vf);
            block.limits[p] = threshold(rng, 1, temperature, (vf){0}, sign);
        }
    } else {
        for (int p = 0; p < BLOCK / LANES; p++) block.limits[p] = temperature * logistic(rng);
    }
    if (group->base) {
        float share = rule->temperatures[chain] * rule->base_shares[chain];
        for (int k = 0; k < BLOCK; k++)
            ((float *)block.limits)[k] -= share * group->base[(first + k) * GROUP + chain];
    }
    return block;
}

INLINE uint64_t block_draws(const vf *fields, const Block *block) {
    uint64_t drawn = 0;
    UNROLL for (int p = 0; p < BLOCK / LANES; p++)
        drawn |= (uint64_t)greater_bits(fields[p], block->limits[p]) << p * LANES;
    return drawn;
}

/* It visits only the units that would flip as the block begins, and those that a flip reaches. */
static void sweep_sparse(const Graph *graph, Group *group, const Rule *rule) {
    Rng rng = load_rng(group->rng);
    const int32_t *index = graph->index;
    const float *weights = graph->scaled_weights;
    for (int c = 0; c < group->n_chains; c++) {
        float *fields = group->fields + c * graph->stride;
        for (int64_t first = 0; first < graph->n_units; first += BLOCK) {
            Block block = read_block(group, rule, &rng, first, c);
            uint64_t left = (block_draws((vf *)(fields + first), &block) ^ block.on) & block.movable;
            while (left) {
                int k = __builtin_ctzll(left), was = block.on >> k & 1;
                int64_t unit = first + k;
                uint64_t reached = 0;
                left &= left - 1;
                if ((fields[unit] > ((float *)block.limits)[k]) == was) continue;
                group->on[unit] ^= 1u << c;
                float change = 1 - 2 * was;
                for (int64_t edge = graph->start[unit]; edge < graph->start[unit + 1]; edge++) {
                    uint64_t place = index[edge] - first;
                    fields[index[edge]] += change * weights[edge];
                    reached |= (uint64_t)(place < BLOCK) << place % BLOCK;
                }
                left |= reached & block.movable & ~UINT64_C(1) << k;
            }
        }
    }
    store_rng(group->rng, rng);
}

/* Each chain picks its own units at random. Without cached fields it adds each one up in float64. */
static void sweep_shuffled(const Graph *graph, Group *group, const Rule *rule) {
    Rng rng = load_rng(group->rng);
    for (int c = 0; c < group->n_chains; c++) {
        float *fields = group->fields ? group->fields + c * graph->stride : NULL;
        for (int64_t first = 0; first < graph->n_units; first += LANES) {
            vu picks = random_words(&rng);
            vf limits = threshold(&rng, rule->metropolis, SPLAT(vf, rule->temperatures[c]), (vf){0},
                                  SPLAT(vf, 1.0f));
            for (int k = 0; k < LANES && first + k < graph->n_units; k++) {
                int64_t unit = picks[k] * (uint64_t)graph->n_units >> 32;
                int64_t edge = graph->start[unit], end = graph->start[unit + 1];
                if (!(group->movable[unit] >> c & 1)) continue;
                double field = fields ? fields[unit] : graph->biases[unit];
                for (; !fields && edge < end; edge++)
                    field += graph->weights[edge] * (group->on[graph->index[edge]] >> c & 1);
                float change = 1 - 2 * (int)(group->on[unit] >> c & 1);
                if (!(-change * field < limits[k] * (fields ? 1 : graph->scale))) continue;
                group->on[unit] ^= 1u << c;
                for (; edge < end; edge++)
                    fields[graph->index[edge]] += change * graph->scaled_weights[edge];
            }
        }
    }
    store_rng(group->rng, rng);
}

/* The flips of a block, for each chain in turn. */
typedef struct {
    int64_t start[GROUP + 1], count;
    int32_t units[GROUP * BLOCK];
    float changes[GROUP * BLOCK];
} Flips;

/* Takes the first flip among the units that are left, and returns its place; or -1. */
INLINE int next_flip(uint64_t drawn, uint64_t on, uint64_t *left, int64_t first, int chain,
                     Group *group, Flips *flips) {
    uint64_t wanted = (drawn ^ on) & *left;
    if (!wanted) return -1;
    int k = __builtin_ctzll(wanted);
    *left &= ~UINT64_C(1) << k;
    group->on[first + k] ^= 1u << chain;
    flips->units[flips->count] = first + k;
    flips->changes[flips->count++] = 1 - 2 * (int)(on >> k & 1);
    return k;
}

/* Each chain settles a block against its own fields, held in registers: compare them all, take
 * the first flip, and compare again from there. The other fields then take every chain's flips
 * in one pass, while the block's rows of W are in the cache. */
static void sweep_dense(const Graph *graph, Group *group, const Rule *rule) {
    Rng rng = load_rng(group->rng);
    int64_t stride = graph->stride, width = (graph->n_units + PAD - 1) / PAD * PAD;
    Flips flips;
    for (int64_t first = 0; first < graph->n_units; first += BLOCK) {
        flips.start[0] = flips.count = 0;
        for (int c = 0; c < group->n_chains; c++) {
            Block block = read_block(group, rule, &rng, first, c);
            vf fields[BLOCK / LANES];
            memcpy(fields, group->fields + c * stride + first, sizeof fields);
            uint64_t left = block.movable;
            for (int k; (k = next_flip(block_draws(fields, &block), block.on, &left, first, c, group,
                                       &flips)) >= 0;) {
                const vf *row = (const vf *)(graph->dense + (first + k) * stride + first);
                float change = 1 - 2 * (int)(block.on >> k & 1);
                UNROLL for (int p = 0; p < BLOCK / LANES; p++) fields[p] += change * row[p];
            }
            flips.start[c + 1] = flips.count;
        }
        add_rows32(graph->dense, stride, width, flips.start, flips.units, flips.changes,
                   group->n_chains, NULL, group->fields, stride);
    }
    store_rng(group->rng, rng);
}
