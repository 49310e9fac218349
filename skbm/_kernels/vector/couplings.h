/* Gibbs sweeps of the visible columns that direct edges join; see _models/units/lateral.py.
 *
 * A chain holds its scores s and their pulls C s. A column is drawn given the pulls, and each of
 * its scores that changes then adds a row of C to them. Each such step waits for the one before,
 * so several chains take each column in turn, and the processor overlaps them. */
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

/* The rows of an ordered column's scores have the same blocks, so one pass adds them all. */
INLINE void add_curve_rows(Couplings c, Run run, const float *amounts, float *pulls, int n_scores) {
    int64_t first = c.start[run.score], n_blocks = c.start[run.score + 1] - first;
    for (int64_t k = first; k < first + n_blocks; k++) {
        UNROLL for (int i = 0; i < PAD; i += LANES) {
            vf sum = AT(vf, pulls + c.places[k] + i);
            UNROLL for (int s = 0; s < n_scores; s++)
                sum += amounts[s] * AT(vf, c.blocks + (k + s * n_blocks) * PAD + i);
            AT(vf, pulls + c.places[k] + i) = sum;
        }
    }
}

/* Which of the values from `first` on, and before `end`, are not zero. */
INLINE uint32_t nonzero_bits(const float *values, int64_t first, int64_t end) {
    uint32_t found = greater_bits((vf)(AT(vi, values + first) & INT32_MAX), (vf){0});
    return end - first < LANES ? found & ((1u << (end - first)) - 1) : found;
}

static void read_scores(const Couplings *c, const float *row, float *scores) {
    for (const Run *run = c->runs; run < c->runs + c->n_runs; run++) {
        if (run->kind != LEVELS) {
            memcpy(scores + run->score, row + run->unit, run->n_units * sizeof(float));
            continue;
        }
        float sums[MOST_CURVES] = {0};
        int64_t end = run->unit + run->n_units;
        /* The row ends at a whole vector, so the reads start from one. */
        for (int64_t i = run->unit / LANES * LANES; i < end; i += LANES) {
            uint32_t found = nonzero_bits(row, i, end) & ~0u << (i < run->unit ? run->unit - i : 0);
            for (; found; found &= found - 1) {
                int64_t unit = i + __builtin_ctz(found);
                UNROLL for (int s = 0; s < MOST_CURVES; s++)
                    sums[s] += row[unit] * c->curves[s * c->stride + unit];
            }
        }
        UNROLL for (int s = 0; s < MOST_CURVES; s++)
            if (s < run->n_scores) scores[run->score + s] = sums[s];
    }
}

/* `held` gets the pulls, and after them the scores. */
static void read_coupled(const Couplings *couplings, const float *row, float *held) {
    Couplings c = *couplings;
    float *scores = held + c.width;
    memset(held, 0, 2 * c.width * sizeof(float));
    read_scores(&c, row, scores);
    for (int64_t i = 0; i < c.width; i += LANES) {
        for (uint32_t found = nonzero_bits(scores, i, c.width); found; found &= found - 1) {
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
                                  const float *pulls, const float *gumbels, Rng *rng, int n_curves) {
    const vi lane = {EACH_LANE(PLUS, 0)};
    vf peaks = SPLAT(vf, -INFINITY);
    vi best = {0};
    /* Columns that read the table a fixed way apart would be correlated, as if by an edge. */
    if (gumbels) gumbels += random_words(rng)[0] / (UINT32_MAX / TABLED + 1);
    for (int32_t i = 0; i < run.n_units; i += LANES) {
        int64_t unit = run.unit + i;
        vf pull = AT(vf, c.own + unit);
        if (!n_curves) pull += AT(vf, pulls + run.score + i);
        UNROLL for (int k = 0; k < n_curves; k++)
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

INLINE void move_category(Couplings c, Run run, int32_t best, float *held) {
    float *scores = held + c.width;
    if (scores[run.score + best] == 1) return;
    for (int64_t i = run.score, end = run.score + run.n_scores; i < end; i += LANES) {
        for (uint32_t found = nonzero_bits(scores, i, end); found; found &= found - 1) {
            int64_t score = i + __builtin_ctz(found);
            add_coupling_row(c, score, -scores[score], held);
            scores[score] = 0;
        }
    }
    add_coupling_row(c, run.score + best, 1, held);
    scores[run.score + best] = 1;
}

INLINE void move_level(Couplings c, Run run, int32_t best, float *held, int n_curves) {
    float *scores = held + c.width + run.score, changes[MOST_CURVES];
    UNROLL for (int s = 0; s < n_curves; s++) {
        float value = c.curves[s * c.stride + run.unit + best];
        changes[s] = value - scores[s];
        scores[s] = value;
    }
    add_curve_rows(c, run, changes, held, n_curves);
}

/* `n_curves` is 0 for categories. */
INLINE void draw_column(Couplings c, Run run, CoupledChains chains, int n_curves) {
    int32_t best[TOGETHER];
    for (int r = 0; r < chains.n; r++) {
        best[r] = -1;
        if (chains.known && !isnan(chains.known[r * chains.width + run.unit])) continue;
        Rng rng = load_rng(chains.rng + r * RNG_WORDS);
        best[r] = draw_coupled_group(c, run, chains.fields + r * c.stride,
                                     chains.betas ? chains.betas[r] : 1,
                                     chains.held + r * 2 * c.width, chains.gumbels, &rng, n_curves);
        store_rng(chains.rng + r * RNG_WORDS, rng);
    }
    for (int r = 0; r < chains.n; r++) {
        if (best[r] < 0) continue;
        float *row = chains.rows + r * chains.width, *held = chains.held + r * 2 * c.width;
        if (!chains.are_cleared) memset(row + run.unit, 0, run.n_units * sizeof(float));
        row[run.unit + best[r]] = 1;
        if (n_curves)
            move_level(c, run, best[r], held, n_curves);
        else
            move_category(c, run, best[r], held);
    }
}

INLINE void draw_run_of_bits(Couplings c, Run run, CoupledChains chains) {
    for (int r = 0; r < chains.n; r++) {
        float *held = chains.held + r * 2 * c.width, *out = chains.rows + r * chains.width + run.unit;
        Rng rng = load_rng(chains.rng + r * RNG_WORDS);
        draw_coupled_bits(c, run, chains.fields + r * c.stride,
                          chains.known ? chains.known + r * chains.width : NULL,
                          chains.betas ? chains.betas[r] : 1, held, &rng);
        store_rng(chains.rng + r * RNG_WORDS, rng);
        memcpy(out, held + c.width + run.score, run.n_units * sizeof(float));
    }
}

/* Writes the coupled columns of the rows. Their fields gain the pulls that they were drawn under. */
static void draw_coupled(const Couplings *couplings, const CoupledChains *some) {
    const Couplings c = *couplings;
    const CoupledChains chains = *some;
    for (int64_t r = 0; r < c.n_runs; r++) {
        Run run = c.runs[r];
        if (run.kind == BITS) {
            draw_run_of_bits(c, run, chains);
            continue;
        }
        switch (run.kind == LEVELS ? run.n_scores : 0) { /* so that each is compiled by itself */
            case 0: draw_column(c, run, chains, 0); break;
            case 1: draw_column(c, run, chains, 1); break;
            case 2: draw_column(c, run, chains, 2); break;
            default: draw_column(c, run, chains, MOST_CURVES);
        }
    }
}
