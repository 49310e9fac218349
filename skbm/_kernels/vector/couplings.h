/* Gibbs sweeps of the visible columns that direct edges join; see _models/units/lateral.py.
 *
 * A chain holds its scores s and their pulls C s. A column is drawn given the pulls, and each of
 * its scores that changes then adds a row of C to them. */
#pragma once
#include "random.h"
#include "reals.h"

INLINE void add_coupling_row(Couplings c, int64_t score, float amount, float *pulls) {
    for (int64_t k = c.start[score], end = c.start[score + 1]; k < end; k++) {
        float *out = pulls + c.places[k];
        UNROLL for (int i = 0; i < PAD; i += LANES)
            AT(vf, out + i) += amount * AT(vf, c.blocks + k * PAD + i);
    }
}

static void read_scores(const Couplings *c, const float *row, float *scores) {
    for (const Run *run = c->runs; run < c->runs + c->n_runs; run++) {
        if (run->kind != LEVELS)
            memcpy(scores + run->score, row + run->unit, run->n_units * sizeof(float));
        for (int k = 0; run->kind == LEVELS && k < run->n_scores; k++) {
            const float *curve = c->curves + k * c->stride;
            scores[run->score + k] = dot32(row + run->unit, curve + run->unit, run->n_units);
        }
    }
}

/* `held` gets the pulls, and after them the scores. */
static void read_coupled(const Couplings *couplings, const float *row, float *held) {
    Couplings c = *couplings;
    float *scores = held + c.width;
    memset(held, 0, 2 * c.width * sizeof(float));
    read_scores(&c, row, scores);
    for (int64_t i = 0; i < c.width; i += LANES) {
        uint32_t found = greater_bits((vf)(AT(vi, scores + i) & INT32_MAX), (vf){0});
        for (; found; found &= found - 1) {
            int64_t score = i + __builtin_ctz(found);
            add_coupling_row(c, score, scores[score], held);
        }
    }
}

/* A vector of bits is compared at once. The first that disagrees with its state flips, and the
 * later ones are compared again, so the sweep is sequential and costs little but its flips. */
INLINE void draw_coupled_bits(Couplings c, Run run, float *fields, const float *known, float beta,
                              float *held, Rng *rng) {
    const vi lane = {EACH_LANE(PLUS, 0)};
    for (int32_t i = 0; i < run.n_units; i += LANES) {
        int64_t unit = run.unit + i, score = run.score + i;
        int count = run.n_units - i < LANES ? run.n_units - i : LANES;
        uint32_t waiting = (1u << count) - 1;
        for (int k = 0; known && k < count; k++) waiting ^= (uint32_t)!isnan(known[unit + k]) << k;
        if (!waiting) continue;
        vf field = AT(vf, fields + unit) + beta * AT(vf, c.own + unit), limit = logistic(rng) - field;
        float *states = held + c.width + score;
        uint32_t on = greater_bits(AT(vf, states), SPLAT(vf, 0.5f)), flips;
        while ((flips = (greater_bits(beta * AT(vf, held + score), limit) ^ on) & waiting)) {
            int k = __builtin_ctz(flips);
            float state = !(on >> k & 1);
            add_coupling_row(c, score + k, state - states[k], held);
            states[k] = state;
            waiting &= ~1u << k;
        }
        field += beta * AT(vf, held + score);
        AT(vf, fields + unit) = CHOOSE(lane < count, field, AT(vf, fields + unit));
    }
}

/* By the Gumbel-max trick. Returns the unit's position in its column. */
INLINE int32_t draw_coupled_group(Couplings c, Run run, float *fields, float beta,
                                  const float *pulls, const float *gumbels, Rng *rng) {
    const vi lane = {EACH_LANE(PLUS, 0)};
    vf peaks = SPLAT(vf, -INFINITY);
    vi best = {0};
    /* Columns that read the table a fixed way apart would be correlated, as if by an edge. */
    if (gumbels) gumbels += random_below(rng, TABLED);
    for (int32_t i = 0; i < run.n_units; i += LANES) {
        int64_t unit = run.unit + i;
        vf pull = AT(vf, c.own + unit);
        if (run.kind == CATEGORIES) pull += AT(vf, pulls + run.score + i);
        for (int k = 0; run.kind == LEVELS && k < run.n_scores; k++)
            pull += pulls[run.score + k] * AT(vf, c.curves + k * c.stride + unit);
        vi inside = lane + i < run.n_units;
        vf field = CHOOSE(inside, AT(vf, fields + unit) + beta * pull, AT(vf, fields + unit));
        AT(vf, fields + unit) = field;
        vf noisy = field;
        if (gumbels)
            noisy += AT(vf, gumbels + i);
        else
            noisy += gumbel(rng);
        vi wins = inside & (noisy > peaks);
        peaks = CHOOSE(wins, noisy, peaks);
        best = CHOOSE(wins, lane + i, best);
    }
    vf peak = peaks;
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        vf low = ZIP(peak, peak, 0), high = ZIP(peak, peak, LANES / 2);
        peak = CHOOSE(low > high, low, high);
    }
    return best[__builtin_ctz(~greater_bits(peak, peaks))];
}

INLINE void move_score(Couplings c, int64_t score, float value, float *held) {
    float *scores = held + c.width;
    if (value == scores[score]) return;
    add_coupling_row(c, score, value - scores[score], held);
    scores[score] = value;
}

/* Writes the coupled columns of `row`. Their `fields` gain the pulls that they were drawn under;
 * they are read and written in whole vectors, up to PAD past the last unit. */
static void draw_coupled(const Couplings *couplings, float *row, float *fields, const float *known,
                         float beta, float *held, const float *gumbels, uint32_t *words) {
    Couplings c = *couplings;
    Rng rng = load_rng(words);
    for (int64_t r = 0; r < c.n_runs; r++) {
        Run run = c.runs[r];
        const float *scores = held + c.width + run.score;
        if (run.kind == BITS) {
            draw_coupled_bits(c, run, fields, known, beta, held, &rng);
            memcpy(row + run.unit, scores, run.n_units * sizeof(float));
            continue;
        }
        if (known && !isnan(known[run.unit])) continue;
        int32_t best = draw_coupled_group(c, run, fields, beta, held, gumbels, &rng);
        memset(row + run.unit, 0, run.n_units * sizeof(float));
        row[run.unit + best] = 1;
        if (run.kind == CATEGORIES && scores[best] == 1) continue;
        for (int32_t k = 0; k < run.n_scores; k++) {
            float value = run.kind == LEVELS ? c.curves[k * c.stride + run.unit + best] : k == best;
            move_score(c, run.score + k, value, held);
        }
    }
    store_rng(words, rng);
}
