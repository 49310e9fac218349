/* A Potts model's site updates. The couplings to a tile of sites are summed for every chain at
 * once, so that the chains share its rows; then each site is drawn with the chains in lanes. */
#pragma once
#include "ascent.h"
#include "random.h"
#include "rounded.h"

typedef uint16_t cells16 VECTOR;
typedef int8_t vb VECTOR;

enum {
    SPAN_ROWS = 384, /* summed at a time: those that chains often use then fit level 1 */
    LINE = 64,
};

INLINE int cell_size(int rounded) { return rounded ? 2 : 4; }

INLINE vf add_cells(vf a, vf b, int rounded) {
    if (rounded) return (vf)((cells16)a + (cells16)b);
    return a + b;
}

INLINE const char *rows_of(const Potts *potts, int64_t tile, int rounded) {
    return (const char *)potts->table + tile * potts->n_tiles * TILE * TILE * cell_size(rounded);
}

INLINE int sites_in(const Potts *potts, int64_t tile) {
    int64_t left = potts->n_sites - tile * potts->per_tile;
    return left < potts->per_tile ? left : potts->per_tile;
}

INLINE void add_span(const Potts *potts, const char *rows, const int32_t *held, int64_t n_groups,
                     int64_t first, int64_t last, vf *sums, int rounded) {
    const int size = cell_size(rounded), n_vectors = TILE * size / sizeof(vf);
    /* A large table comes from memory, so the next span is fetched while this one is summed. */
    int64_t n_lines = (last - first) * potts->n_states * TILE * size / LINE;
    int64_t per_chain = potts->n_sites * potts->n_states > 2 * SPAN_ROWS && n_groups > 3
                            ? 1 + n_lines / (n_groups * PAD) : 0;
    const char *ahead = rows + last / potts->per_tile * TILE * TILE * size;
    for (int64_t g = 0; g < n_groups; g++, held += potts->n_sites * PAD) {
        for (int c = 0; c < PAD; c++, sums += n_vectors) {
            for (int k = 0; k < per_chain; k++, ahead += LINE) __builtin_prefetch(ahead, 0, 2);
            vf sum[TILE / LANES];
            UNROLL for (int p = 0; p < n_vectors; p++) sum[p] = sums[p];
            _Pragma("GCC unroll 3") for (int64_t site = first; site < last; site++) {
                const vf *row = (const vf *)(rows + (int64_t)held[site * PAD + c] * size);
                UNROLL for (int p = 0; p < n_vectors; p++) sum[p] = add_cells(sum[p], row[p], rounded);
            }
            UNROLL for (int p = 0; p < n_vectors; p++) sums[p] = sum[p];
        }
    }
}

/* The tile's own sites are left out, since they change. Nothing is ever taken from a sum. */
INLINE void sum_tile_as(const Potts *potts, int64_t tile, const int32_t *held, int64_t n_groups,
                        float *sums, int rounded) {
    int64_t own = tile * potts->per_tile, span = SPAN_ROWS / TILE * potts->per_tile;
    memset(sums, 0, n_groups * PAD * TILE * cell_size(rounded));
    for (int64_t first = own ? 0 : potts->per_tile, last; first < potts->n_sites; first = last) {
        int64_t end = first < own ? own : potts->n_sites;
        last = first + span < end ? first + span : end;
        add_span(potts, rows_of(potts, tile, rounded), held, n_groups, first, last, (vf *)sums,
                 rounded);
        if (last == own) last += potts->per_tile;
    }
}

/* The fields of one site's states, for the LANES chains that `held` and `sums` point to. */
INLINE void site_fields(const Potts *potts, int64_t tile, int site, const int32_t *held,
                        const char *sums, vf *fields, int rounded) {
    const int size = cell_size(rounded), n_sites = sites_in(potts, tile), q = potts->n_states;
    const float *own = potts->fields + tile * TILE + site * q;
    held += tile * potts->per_tile * PAD;
    for (int done = 0; done < q; done += sizeof(vf) / size) {
        int offset = (site * q + done) * size;
        const char *rows = rows_of(potts, tile, rounded) + offset;
        vf square[LANES];
        UNROLL for (int c = 0; c < LANES; c++) square[c] = AT(vf, sums + c * TILE * size + offset);
        for (int other = 0; other < n_sites; other++) {
            if (other == site) continue;
            UNROLL for (int c = 0; c < LANES; c++)
                square[c] = add_cells(square[c], AT(vf, rows + (int64_t)held[other * PAD + c] * size),
                                      rounded);
        }
        transpose_square(square);
        UNROLL for (int k = 0; k < LANES; k++) {
            int a = done + (rounded ? 2 * k : k);
            if (a >= q) break;
            if (!rounded) {
                fields[a] = own[a] + square[k];
                continue;
            }
            vi low = (vi)((vu)square[k] << 16) >> 16, high = (vi)square[k] >> 16;
            fields[a] = own[a] + potts->step * __builtin_convertvector(low, vf);
            fields[a + 1] = own[a + 1] + potts->step * __builtin_convertvector(high, vf);
        }
    }
}

/* Turns fields into weights whose largest is 1. */
INLINE void exponentiate(vf *fields, int q) {
    vf most = fields[0];
    for (int a = 1; a < q; a++) most = CHOOSE(fields[a] > most, fields[a], most);
    for (int a = 0; a < q; a++) fields[a] = exp_of_minus_abs32(fields[a] - most);
}

INLINE void temper(vf *fields, int q, const float *const *bases, int64_t unit, vf betas) {
    for (int done = 0; done < q; done += LANES) {
        vf square[LANES];
        UNROLL for (int c = 0; c < LANES; c++) square[c] = AT(vf, bases[c] + unit + done);
        transpose_square(square);
        for (int a = done; a < q && a < done + LANES; a++)
            fields[a] = betas * fields[a] + (1 - betas) * square[a - done];
    }
}

/* A state is drawn where the running sum of the weights passes a uniform share of their total. */
INLINE void draw_tile_as(const Potts *potts, int64_t tile, const Sequences *group,
                         const float *sums, int rounded) {
    const int q = potts->n_states;
    Rng rng = load_rng(group->rng);
    for (int site = 0; site < sites_in(potts, tile); site++) {
        int64_t unit = tile * TILE + site * q, place = (tile * potts->per_tile + site) * PAD;
        for (int c = 0; c < PAD; c += LANES) {
            vf weights[MOST_STATES];
            site_fields(potts, tile, site, group->held + c,
                        (const char *)sums + c * TILE * cell_size(rounded), weights, rounded);
            if (group->tempered) temper(weights, q, group->bases + c, unit, AT(vf, group->betas + c));
            exponentiate(weights, q);
            for (int a = 1; a < q; a++) weights[a] += weights[a - 1];
            vf share = __builtin_convertvector((vi)(random_words(&rng) >> 8) | 1, vf) * 0x1p-24f;
            vf mark = share * weights[q - 1];
            vi drawn = SPLAT(vi, (int32_t)unit);
            for (int a = 0; a < q - 1; a++) drawn -= weights[a] < mark;
            vi *held = (vi *)(group->held + place + c);
            *held = group->movable ? CHOOSE(AT(vi, group->movable + place + c), drawn * TILE, *held)
                                   : drawn * TILE;
        }
    }
    store_rng(group->rng, rng);
}

/* Writes p(state | the other sites) as [chain][TILE], for one group. */
INLINE void tile_means_as(const Potts *potts, int64_t tile, const int32_t *held, const float *sums,
                          float *out, int rounded) {
    const int q = potts->n_states, n_sites = sites_in(potts, tile);
    for (int c = 0; c < PAD; c += LANES) {
        vf means[TILE + 1];
        for (int site = 0; site < n_sites; site++) {
            vf *weights = means + site * q, total = {0};
            site_fields(potts, tile, site, held + c,
                        (const char *)sums + c * TILE * cell_size(rounded), weights, rounded);
            exponentiate(weights, q);
            for (int a = 0; a < q; a++) total += weights[a];
            /* The floor keeps later products out of the slow denormal range. */
            for (int a = 0; a < q; a++) weights[a] = weights[a] * (1 / total) + 1e-25f;
        }
        for (int unit = n_sites * q; unit < TILE; unit++) means[unit] = (vf){0};
        for (int done = 0; done < TILE; done += LANES) {
            transpose_square(means + done);
            UNROLL for (int k = 0; k < LANES; k++) AT(vf, out + (c + k) * TILE + done) = means[done + k];
        }
    }
}

#define BY_CELL(function, ...) \
    (potts->step ? function(potts, __VA_ARGS__, 1) : function(potts, __VA_ARGS__, 0))

static void sum_tile(const Potts *potts, int64_t tile, const int32_t *held, int64_t n_groups,
                     float *sums) {
    BY_CELL(sum_tile_as, tile, held, n_groups, sums);
}

static void draw_tile(const Potts *potts, int64_t tile, const Sequences *group, const float *sums) {
    BY_CELL(draw_tile_as, tile, group, sums);
}

static void tile_means(const Potts *potts, int64_t tile, const int32_t *held, const float *sums,
                       float *out) {
    BY_CELL(tile_means_as, tile, held, sums, out);
}

/* Rounds the TILE x TILE couplings from some sites to whole steps. Each column gains in `reach` the
 * most that those sites could add to it, and in `pull` what they add on average. */
static void round_tile(const float *couplings, int n_sites, int q, const float *means, float step,
                       int16_t *out, float *reach, float *pull) {
    for (int i = 0; i < TILE; i += LANES) {
        vf total = {0}, average = {0};
        for (int site = 0; site < n_sites; site++) {
            vi most = {0};
            for (int row = site * q; row < (site + 1) * q; row++) {
                vf shifted = AT(vf, couplings + row * TILE + i) * (1 / step) + ROUNDER;
                vf whole = shifted - ROUNDER;
                vi size = (vi)whole & INT32_MAX;
                AT(short16, out + row * TILE + i) = __builtin_convertvector((vi)shifted, short16);
                most = CHOOSE(size > most, size, most);
                average += means[row] * whole;
            }
            total += (vf)most;
        }
        AT(vf, reach + i) += total;
        AT(vf, pull + i) += step * average;
    }
}

/* The total weight of those of a panel's TILE sequences, held as [site][TILE], that differ from
 * `sequence` at no more than `allowed` sites. */
static double weigh_neighbours(const int8_t *sequence, const int8_t *panel, const double *weights,
                               int64_t n_sites, int32_t allowed) {
    enum { N_VECTORS = TILE / sizeof(vb), RUN = 64 }; /* a run's count must fit a byte */
    int32_t differences[TILE] = {0};
    for (int64_t first = 0; first < n_sites; first += RUN) {
        vb counts[N_VECTORS] = {{0}};
        for (int64_t site = first; site < n_sites && site < first + RUN; site++) {
            UNROLL for (int p = 0; p < N_VECTORS; p++)
                counts[p] -= ((const vb *)(panel + site * TILE))[p] != sequence[site];
        }
        int32_t any_near = 0;
        for (int k = 0; k < TILE; k++) {
            differences[k] += ((const int8_t *)counts)[k];
            any_near |= differences[k] <= allowed;
        }
        if (!any_near) return 0;
    }
    double total = 0;
    for (int k = 0; k < TILE; k++) total += differences[k] <= allowed ? weights[k] : 0;
    return total;
}

/* row -= share * total, and then rest -= row, over one tile. */
static void take_and_balance(const float *total, float share, float *row, float *rest) {
    UNROLL for (int i = 0; i < TILE; i += LANES) {
        AT(vf, row + i) -= share * AT(vf, total + i);
        AT(vf, rest + i) -= AT(vf, row + i);
    }
}
