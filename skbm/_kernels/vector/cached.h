/* Sequential sweeps that keep every unit's field and pay for a row of W only on a flip. */
#pragma once
#include "lanes.h"
#include "rounded.h"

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

INLINE Block read_block(const Group *group, const Rule *rule, Rng *rng, int64_t first, int chain) {
    Block block = {.on = 0, .movable = 0};
    UNROLL for (int p = 0; p < BLOCK / LANES; p++) {
        int64_t unit = first + p * LANES;
        vf on = __builtin_convertvector(AT(vi, group->on + unit) >> chain & 1, vf);
        vf movable = __builtin_convertvector(AT(vi, group->movable + unit) >> chain & 1, vf);
        block.on |= (uint64_t)greater_bits(on, (vf){0}) << p * LANES;
        block.movable |= (uint64_t)greater_bits(movable, (vf){0}) << p * LANES;
        vf base = {0};
        for (int k = 0; group->base && k < LANES; k++)
            base[k] = rule->base_shares[chain] * group->base[(unit + k) * GROUP + chain];
        block.limits[p] = threshold(rng, rule->metropolis, SPLAT(vf, rule->temperatures[chain]),
                                    base, 2.0f * on - 1.0f);
    }
    return block;
}

static void sweep_sparse(const Graph *graph, Group *group, const Rule *rule) {
    Rng rng = load_rng(group->rng);
    const int32_t *index = graph->index;
    const float *weights = graph->scaled_weights;
    for (int c = 0; c < group->n_chains; c++) {
        float *fields = group->fields + c * graph->stride;
        for (int64_t first = 0; first < graph->n_units; first += BLOCK) {
            Block block = read_block(group, rule, &rng, first, c);
            for (uint64_t left = block.movable; left; left &= left - 1) {
                int k = __builtin_ctzll(left), was = block.on >> k & 1;
                int64_t unit = first + k;
                if ((fields[unit] > ((float *)block.limits)[k]) == was) continue;
                group->on[unit] ^= 1u << c;
                float change = 1 - 2 * was;
                for (int64_t edge = graph->start[unit]; edge < graph->start[unit + 1]; edge++)
                    fields[index[edge]] += change * weights[edge];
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

/* Each chain settles a block against its own fields, held in registers: compare them all, take
 * the first flip, and compare again from there. The other fields then take every chain's flips
 * in one pass, while the block's rows of W are in the cache. */
INLINE void sweep_dense_by(const void *matrix, int64_t n_units, int64_t stride, Group *group,
                           const Rule *rule, int narrow) {
#define READ(array, at) \
    (narrow ? widen((const int16_t *)(array) + (at)) : AT(vf, (const float *)(array) + (at)))
    Rng rng = load_rng(group->rng);
    int64_t start[GROUP + 1] = {0}, width = (n_units + PAD - 1) / PAD * PAD;
    int32_t flipped[GROUP * BLOCK];
    float changes[GROUP * BLOCK];
    for (int64_t first = 0; first < n_units; first += BLOCK) {
        int64_t n_flips = 0;
        for (int c = 0; c < group->n_chains; c++) {
            Block block = read_block(group, rule, &rng, first, c);
            vf fields[BLOCK / LANES];
            UNROLL for (int p = 0; p < BLOCK / LANES; p++)
                fields[p] = READ(group->fields, c * stride + first + p * LANES);
            for (uint64_t left = block.movable;;) {
                uint64_t drawn = 0;
                UNROLL for (int p = 0; p < BLOCK / LANES; p++)
                    drawn |= (uint64_t)greater_bits(fields[p], block.limits[p]) << p * LANES;
                uint64_t flips = (drawn ^ block.on) & left;
                if (!flips) break;
                int k = __builtin_ctzll(flips);
                left &= ~UINT64_C(1) << k;
                float change = 1 - 2 * (int)(block.on >> k & 1);
                UNROLL for (int p = 0; p < BLOCK / LANES; p++)
                    fields[p] += change * READ(matrix, (first + k) * stride + first + p * LANES);
                group->on[first + k] ^= 1u << c;
                flipped[n_flips] = first + k;
                changes[n_flips++] = change;
            }
            start[c + 1] = n_flips;
        }
        if (narrow)
            add_rows16(matrix, stride, width, start, flipped, changes, group->n_chains,
                       (int16_t *)group->fields, stride);
        else
            add_rows32(matrix, stride, width, start, flipped, changes, group->n_chains, NULL,
                       group->fields, stride);
    }
    store_rng(group->rng, rng);
#undef READ
}

static void sweep_dense(const Graph *graph, Group *group, const Rule *rule) {
    sweep_dense_by(graph->dense, graph->n_units, graph->stride, group, rule, 0);
}
