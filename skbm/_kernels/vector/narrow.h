/* Sweeps of a graph whose weights are small whole numbers: a lane is 8 or 16 bits wide.
 *
 * Noise would cost more than the fields, so the chains of a bundle share one pool of it for each
 * sweep. No chain reads a value twice, so each alone is an exact Markov chain. They read it at
 * different units and with random signs, but a hot sweep is hot for all: this is for searches and
 * for training, not for samples. */
#pragma once
#include "cached.h"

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

/* Its noise is fresh for each chain, and its sums never drift. */
static void sweep_dense16(const Narrow *graph, Group *group, const Rule *rule) {
    sweep_dense_by(graph->dense, graph->n_units, graph->stride, group, rule, 1);
}
