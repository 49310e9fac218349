/* Noise, a vector at a time. A unit with field f at temperature T turns on when
 * f > T * logistic noise, so the draws need no exp and never wait for the fields. */
#pragma once
#include <math.h>
#include "simd.h"

typedef struct {
    vu s0, s1, s2, s3;
} Rng;

/* xoshiro128+ (Blackman and Vigna), one generator a lane. */
INLINE vu random_words(Rng *rng) {
    vu result = rng->s0 + rng->s3, shifted = rng->s1 << 9;
    rng->s2 ^= rng->s0;
    rng->s3 ^= rng->s1;
    rng->s1 ^= rng->s2;
    rng->s0 ^= rng->s3;
    rng->s2 ^= shifted;
    rng->s3 = (rng->s3 << 11) | (rng->s3 >> 21);
    return result;
}

INLINE Rng load_rng(const uint32_t *words) {
    return (Rng){AT(vu, words), AT(vu, words + PAD), AT(vu, words + 2 * PAD),
                 AT(vu, words + 3 * PAD)};
}

INLINE void store_rng(uint32_t *words, Rng rng) {
    AT(vu, words) = rng.s0;
    AT(vu, words + PAD) = rng.s1;
    AT(vu, words + 2 * PAD) = rng.s2;
    AT(vu, words + 3 * PAD) = rng.s3;
}

INLINE int64_t random_below(Rng *rng, int64_t n) {
    vu words = random_words(rng);
    return ((unsigned __int128)((uint64_t)words[0] << 32 | words[1]) * n) >> 64;
}

/* log(a / b) = k log 2 + 2 atanh(z), with z = (a / 2^k - b) / (a / 2^k + b). Rounding the
 * difference of the bit patterns gives a k with |z| <= 0.2, where four terms err by 1e-7. */
INLINE vf log_ratio(vf a, vf b) {
    vi exponent = ((vi)a - (vi)b + (1 << 22)) & -(1 << 23);
    vf near_b = (vf)((vi)a - exponent);
    vf z = (near_b - b) / (near_b + b), z2 = z * z;
    return z * (2.0f + z2 * (2.0f / 3 + z2 * (2.0f / 5 + z2 * (2.0f / 7)))) +
           __builtin_convertvector(exponent, vf) * (0.69314718056f / (1 << 23));
}

/* 2^31 u. It is odd, so u is strictly inside (0, 1) and the tails reach 2^-31. */
INLINE vi random_odd(Rng *rng) { return (vi)(random_words(rng) >> 1) | 1; }

/* log(u / (1 - u)) */
INLINE vf logistic(Rng *rng) {
    vi u = random_odd(rng);
    return log_ratio(__builtin_convertvector(u, vf), __builtin_convertvector(u ^ 0x7ffffffe, vf));
}

/* log(u) */
INLINE vf log_uniform(Rng *rng) {
    return log_ratio(__builtin_convertvector(random_odd(rng), vf), SPLAT(vf, 0x1p31f));
}

INLINE vf exponential(Rng *rng) { return -log_uniform(rng); }

/* -log(-log(u)). Float32 rounds the largest u to 1, so half of its step is added. */
INLINE vf gumbel(Rng *rng) { return log_ratio(SPLAT(vf, 1.0f), exponential(rng) + 0x1p-25f); }

/* Box and Muller, with the angle folded into (-pi/2, pi/2), where six terms give its sine. */
INLINE vf normal(Rng *rng) {
    vf square = 2.0f * exponential(rng) + 1e-20f;
    vf x = __builtin_convertvector((vi)random_words(rng), vf) * (float)(M_PI * 0x1p-32);
    vf sine = SPLAT(vf, 1.0f);
    UNROLL for (int k = 10; k; k -= 2) sine = 1.0f - x * x * sine * (1.0f / (k * (k + 1)));
    return square * inverse_sqrt(square) * x * sine;
}

#define NOISE(kind)                                                                                \
    static void kind##_noise(uint32_t *words, int64_t width, float *out) {                         \
        Rng rng = load_rng(words);                                                                 \
        for (int64_t i = 0; i < width; i += LANES) AT(vf, out + i) = kind(&rng);                   \
        store_rng(words, rng);                                                                     \
    }
NOISE(exponential) NOISE(gumbel) NOISE(normal)

static void draw_bits(const float *fields, uint32_t *words, int64_t width, float *out) {
    Rng rng = load_rng(words);
    for (int64_t i = 0; i < width; i += LANES)
        AT(vf, out + i) = (vf)((AT(vf, fields + i) > logistic(&rng)) & (vi)SPLAT(vf, 1.0f));
    store_rng(words, rng);
}

/* Training chains may read their noise from a table of TABLED + width Gumbel numbers. */
static const float *tabled_noise(const float *gumbels, uint32_t *words) {
    Rng rng = load_rng(words);
    gumbels += random_below(&rng, TABLED);
    store_rng(words, rng);
    return gumbels;
}

/* The difference of two Gumbel numbers is logistic. */
static void draw_tabled_bits(const float *fields, const float *gumbels, uint32_t *words,
                             int64_t width, float *out) {
    Rng rng = load_rng(words);
    vu places = random_words(&rng) / (UINT32_MAX / TABLED + 1);
    store_rng(words, rng);
    const float *one = gumbels + places[0], *other = gumbels + places[1];
    for (int64_t i = 0; i < width; i += LANES)
        AT(vf, out + i) = (vf)((AT(vf, fields + i) > AT(vf, one + i) - AT(vf, other + i)) &
                               (vi)SPLAT(vf, 1.0f));
}

/* Copies the cells of `known` that are not NaN. */
static void restore(const float *known, int64_t width, float *row) {
    for (int64_t i = 0; i < width; i += LANES)
        AT(vf, row + i) =
            CHOOSE(AT(vf, known + i) == AT(vf, known + i), AT(vf, known + i), AT(vf, row + i));
}

/* The fields of the model that lies a fraction beta of the way from `base`. */
static void blend(const float *fields, const float *base, float beta, int64_t width, float *out) {
    for (int64_t i = 0; i < width; i++) out[i] = base[i] + beta * (fields[i] - base[i]);
}

/* Metropolis leaves a state unless that costs more than T times exponential noise. Taking every
 * tie would carry domain walls along with the sweep, so a cost of x temperatures is accepted with
 * min(1, exp(-x), 0.8 exp(-x / 2)), which keeps detailed balance. */
INLINE vf allowed_cost(vf scaled_exponential, vf temperature) {
    vf near_tie = 2 * (scaled_exponential - temperature * 0.2231436f);
    return CHOOSE(near_tie < scaled_exponential, near_tie, scaled_exponential);
}

/* The field above which a unit ends up on. Under Metropolis it lies on the far side of zero from
 * the current state. */
INLINE vf threshold(Rng *rng, int metropolis, vf temperature, vf base, vf sign) {
    if (!metropolis) return temperature * (logistic(rng) - base);
    return temperature * (sign * allowed_cost(exponential(rng), SPLAT(vf, 1.0f)) - base);
}
