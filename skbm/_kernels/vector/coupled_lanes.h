/* Gibbs sweeps of visible bits that direct edges join, for up to GROUP chains at once.
 *
 * The chains' rows are transposed, so that a vector holds one unit of many chains. An edge is then
 * one multiply-add for them all, and no branch depends on a state. Each chain still sweeps in order.
 * Here a block of the couplings is a single entry, and a unit's score is the unit itself. */
#pragma once
#include "ascent.h"
#include "random.h"

/* Between GROUP rows of `width` and `width` rows of GROUP. Only the first n chains matter. */
static void rows_to_lanes(const float *rows, int64_t n, int64_t width, float *lanes) {
    for (int64_t first = 0; first < n; first += PAD)
        transpose_strip(rows + first * width, width, width, lanes + first, GROUP);
}

static void lanes_to_rows(const float *lanes, int64_t n, int64_t width, float *rows) {
    for (int64_t first = 0; first < width; first += PAD)
        transpose_strip(lanes + first * GROUP, GROUP, n > PAD ? GROUP : PAD, rows + first, width);
}

/* What a chain's pulls must pass to turn its bits on. A known bit gets an infinite limit. */
static void bit_limits(const float *fields, const float *known, uint32_t *words, int64_t width,
                       float *limits) {
    Rng rng = load_rng(words);
    for (int64_t i = 0; i < width; i += LANES) {
        vf limit = logistic(&rng) - AT(vf, fields + i);
        if (known) {
            limit = CHOOSE(AT(vf, known + i) > 0.5f, SPLAT(vf, -INFINITY), limit);
            limit = CHOOSE(AT(vf, known + i) <= 0.5f, SPLAT(vf, INFINITY), limit);
        }
        AT(vf, limits + i) = limit;
    }
    store_rng(words, rng);
}

/* `pulls` gets each unit's sum over its edges. With `betas` it holds limits to begin with, and each
 * unit is drawn in its turn. */
INLINE void pull_lanes_by(Couplings c, int64_t n_units, float *states, float *pulls,
                          const float *betas, int n_vectors) {
    for (int64_t unit = 0; unit < n_units; unit++) {
        vf sums[GROUP / LANES] = {0};
        for (int64_t k = c.start[unit], end = c.start[unit + 1]; k < end; k++) {
            const float *other = states + c.places[k] * GROUP;
            UNROLL for (int p = 0; p < n_vectors; p++) sums[p] += c.blocks[k] * AT(vf, other + p * LANES);
        }
        UNROLL for (int p = 0; p < n_vectors; p++) {
            int64_t place = unit * GROUP + p * LANES;
            if (betas) {
                vi on = AT(vf, betas + p * LANES) * sums[p] > AT(vf, pulls + place);
                AT(vf, states + place) = (vf)(on & (vi)SPLAT(vf, 1.0f));
            }
            AT(vf, pulls + place) = sums[p];
        }
    }
}

static void pull_lanes(const Couplings *c, int64_t n_chains, float *states, float *pulls,
                       const float *betas) {
    if (n_chains > PAD)
        pull_lanes_by(*c, c->runs->n_units, states, pulls, betas, GROUP / LANES);
    else
        pull_lanes_by(*c, c->runs->n_units, states, pulls, betas, PAD / LANES);
}
