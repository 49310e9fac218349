/* Sweeps of one chain of a sparse graph whose weights are whole numbers.
 *
 * Units of one colour share no edge, so none of them can change another's field. Drawing them all
 * at once is then the same as drawing them in turn, and only those that flip cost any scalar work. */
#pragma once
#include "reals.h"
#include "thresholds.h"

enum { COLOUR_STRIP = 16 * PAD }; /* units whose flips are listed together */

INLINE void draw_vector(ColouredChain chain, int64_t place, vi limit, int metropolis, float *change) {
    vi state = AT(vi, chain.states + place);
    if (metropolis) limit ^= state;
    vi drawn = AT(vi, chain.fields + place) > limit;
    vi now = CHOOSE(AT(vi, chain.movable + place), drawn, state);
    AT(vi, chain.states + place) = now;
    AT(vf, change) = __builtin_convertvector(state - now, vf);
}

INLINE void draw_strip(ColouredChain chain, int64_t first, int64_t n, Rng *rng, float temperature,
                       int metropolis, float *changes) {
    for (int64_t i = 0; i < n; i += 2 * LANES) {
        Pair limits = whole_thresholds(rng, metropolis, temperature);
        draw_vector(chain, first + i, limits.first, metropolis, changes + i);
        draw_vector(chain, first + i + LANES, limits.second, metropolis, changes + i + LANES);
    }
}

INLINE void add_flips(Colouring graph, int64_t first, const int32_t *flips, const float *signs,
                      int64_t n_flips, int32_t *fields) {
    for (int64_t f = 0; f < n_flips; f++) {
        const int32_t *start = graph.start + first + flips[f];
        int32_t sign = signs[f];
        for (int64_t edge = start[0], last = start[1]; edge < last; edge += EDGE_RUN) {
            UNROLL for (int k = 0; k < EDGE_RUN; k++)
                fields[graph.others[edge + k]] += sign * graph.weights[edge + k];
        }
    }
}

static void sweep_coloured(const Colouring *colouring, const ColouredChain *whole, uint32_t *words,
                           float temperature, int metropolis) {
    const Colouring graph = *colouring;
    const ColouredChain chain = *whole;
    Rng rng = load_rng(words);
    temperature = fminf(temperature, HOTTEST);
    float changes[COLOUR_STRIP], signs[COLOUR_STRIP + PAD];
    int32_t flips[COLOUR_STRIP + PAD];
    for (int64_t colour = 0; colour < graph.n_colours; colour++) {
        int64_t end = graph.bounds[colour + 1];
        for (int64_t first = graph.bounds[colour]; first < end; first += COLOUR_STRIP) {
            int64_t n = end - first < COLOUR_STRIP ? end - first : COLOUR_STRIP;
            if (metropolis)
                draw_strip(chain, first, n, &rng, temperature, 1, changes);
            else
                draw_strip(chain, first, n, &rng, temperature, 0, changes);
            int64_t n_flips = nonzeros32(changes, n, flips, signs);
            add_flips(graph, first, flips, signs, n_flips, chain.fields);
        }
    }
    store_rng(words, rng);
}
