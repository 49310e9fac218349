/* Sequential sweeps with the chains in the lanes: an edge is one masked add for all of them. */
#pragma once
#include <string.h>
#include "random.h"

enum { PARTS = GROUP / LANES };

INLINE void lane_fields(const Graph *graph, const uint32_t *on, int64_t unit, vf *fields) {
    const int32_t *index = graph->index;
    const float *weights = graph->scaled_weights;
    int64_t edge = graph->start[unit], end = graph->start[unit + 1];
    vf odd[PARTS];
    UNROLL for (int p = 0; p < PARTS; p++) {
        fields[p] = SPLAT(vf, graph->scaled_biases[unit]);
        odd[p] = (vf){0};
    }
    /* Two sums hide the latency of an add; narrow vectors have enough parts to do so. */
    for (; PARTS <= 4 && edge + 1 < end; edge += 2) {
        UNROLL for (int p = 0; p < PARTS; p++) {
            fields[p] = add_where(fields[p], on + index[edge], p, SPLAT(vf, weights[edge]));
            odd[p] = add_where(odd[p], on + index[edge + 1], p, SPLAT(vf, weights[edge + 1]));
        }
    }
    for (; edge < end; edge++) {
        UNROLL for (int p = 0; p < PARTS; p++)
            fields[p] = add_where(fields[p], on + index[edge], p, SPLAT(vf, weights[edge]));
    }
    UNROLL for (int p = 0; PARTS <= 4 && p < PARTS; p++) fields[p] += odd[p];
}

/* Float64 fields from the unit's edges before `end`. */
INLINE void exact_fields(const Graph *graph, const uint32_t *on, int64_t unit, int64_t end,
                         vd *fields) {
    UNROLL for (int p = 0; p < 2 * PARTS; p++) fields[p] = SPLAT(vd, graph->biases[unit]);
    for (int64_t edge = graph->start[unit]; edge < end; edge++) {
        UNROLL for (int p = 0; p < 2 * PARTS; p++)
            fields[p] = add_where64(fields[p], on[graph->index[edge]], p,
                                    SPLAT(vd, graph->weights[edge]));
    }
}

/* As lane_fields, but rounded only after large weights have cancelled. */
INLINE void lane_fields64(const Graph *graph, const uint32_t *on, int64_t unit, vf *fields) {
    vd exact[2 * PARTS];
    exact_fields(graph, on, unit, graph->start[unit + 1], exact);
    for (int c = 0; c < GROUP; c++) ((float *)fields)[c] = ((double *)exact)[c] / graph->scale;
}

INLINE void sweep_lanes_by(Graph graph, Group group, const Rule *rule, int metropolis, int exact) {
    Rng rng = load_rng(group.rng);
    for (int64_t unit = 0; unit < graph.n_units; unit++) {
        uint32_t movable = group.movable[unit], drawn = 0;
        if (!movable) continue;
        vf fields[PARTS], limits[PARTS];
        UNROLL for (int p = 0; p < PARTS; p++) {
            vf sign = add_where(SPLAT(vf, -1.0f), group.on + unit, p, SPLAT(vf, 2.0f)), base = {0};
            if (group.base)
                base = AT(vf, rule->base_shares + p * LANES) *
                       AT(vf, group.base + unit * GROUP + p * LANES);
            limits[p] = threshold(&rng, metropolis, AT(vf, rule->temperatures + p * LANES), base, sign);
        }
        if (exact)
            lane_fields64(&graph, group.on, unit, fields);
        else
            lane_fields(&graph, group.on, unit, fields);
        UNROLL for (int p = 0; p < PARTS; p++)
            drawn |= greater_bits(fields[p], limits[p]) << p * LANES;
        group.on[unit] ^= (group.on[unit] ^ drawn) & movable;
    }
    store_rng(group.rng, rng);
}

static void sweep_lanes(const Graph *graph, Group *group, const Rule *rule) {
    if (rule->metropolis)
        sweep_lanes_by(*graph, *group, rule, 1, 0);
    else if (group->base)
        sweep_lanes_by(*graph, *group, rule, 0, 0);
    else /* the same call, compiled without the base */
        sweep_lanes_by(*graph, *group, rule, 0, 0);
}

static void sweep_lanes64(const Graph *graph, Group *group, const Rule *rule) {
    sweep_lanes_by(*graph, *group, rule, rule->metropolis, 1);
}

/* A sweep at T = 0, in float64. Returns whether another could still change a state. */
static int descend(const Graph *graph, Group *group) {
    uint32_t changed = 0;
    for (int64_t unit = 0; unit < graph->n_units; unit++) {
        if (!group->movable[unit]) continue;
        vd fields[2 * PARTS];
        exact_fields(graph, group->on, unit, graph->start[unit + 1], fields);
        /* A field that only rounding keeps from zero, as in 0.1 + 0.2 - 0.3, is a tie. */
        double tie = fabs(graph->biases[unit]);
        for (int64_t edge = graph->start[unit]; edge < graph->start[unit + 1]; edge++)
            tie += fabs(graph->weights[edge]);
        tie *= 0x1p-48;
        uint32_t up = 0, down = 0;
        for (int c = 0; c < GROUP; c++) {
            up |= (uint32_t)(((double *)fields)[c] > tie) << c;
            down |= (uint32_t)(((double *)fields)[c] < -tie) << c;
        }
        uint32_t was = group->on[unit];
        uint32_t flips = ((up & ~was) | (down & was)) & group->movable[unit];
        group->on[unit] ^= flips;
        changed |= flips;
    }
    return changed != 0;
}

/* E = -sum_i s_i (b_i + sum_{j < i} W_ij s_j) */
static void energies(const Graph *graph, const uint32_t *on, double *out) {
    vd total[2 * PARTS] = {{0}}, fields[2 * PARTS];
    for (int64_t unit = 0; unit < graph->n_units; unit++) {
        if (!on[unit]) continue;
        int64_t end = graph->start[unit];
        while (end < graph->start[unit + 1] && graph->index[end] < unit) end++;
        exact_fields(graph, on, unit, end, fields);
        UNROLL for (int p = 0; p < 2 * PARTS; p++)
            total[p] = add_where64(total[p], on[unit], p, -fields[p]);
    }
    memcpy(out, total, sizeof total);
}

/* base . s */
static void base_terms(const Graph *graph, const Group *group, float *out) {
    vf total[PARTS] = {{0}};
    for (int64_t unit = 0; group->base && unit < graph->n_units; unit++) {
        UNROLL for (int p = 0; p < PARTS; p++)
            total[p] = add_where(total[p], group->on + unit, p,
                                 AT(vf, group->base + unit * GROUP + p * LANES));
    }
    memcpy(out, total, sizeof total);
}
