/* Noise for fields that are whole numbers. A field passes a threshold just when it passes its floor.
 *
 * These kernels do little else, so the noise is cheaper than that of random.h in two ways. Its
 * logarithms are polynomials, which are off by 0.0002 at most. And a random word serves twice, once
 * with its halves swapped: what leads one number only refines the other, in its 17th bit. */
#pragma once
#include "random.h"

/* In steps of the weights. Noise of this size still fits 32 bits, and drowns any field. */
#define HOTTEST 0x1p26f

typedef struct {
    vi first, second;
} Pair;

/* -T log(t / 2^31). The bit pattern of t is a broken line through its logarithm. */
INLINE vf scaled_exponential(vf t, float T) {
    vf m = (vf)(((vi)t & 0x7fffff) | 0x3f800000); /* from 1 to 2 */
    vf bend = ((T * 0.0543709f * m - T * 0.4339324f) * m + T * 1.4405922f) * m - T * 2.0996893f;
    vf line = __builtin_convertvector((vi)t, vf) * (T * (float)(-M_LN2 * 0x1p-23)) +
              T * (float)(158 * M_LN2 + 1.0385793);
    return bend * m + line;
}

/* T log(2 - t / 2^31) */
INLINE vf scaled_log_of_rest(vf t, float T) {
    vf u = t * 0x1p-31f;
    return (((T * -0.0543709f * u + T * 0.001035f) * u - T * 0.1418999f) * u - T * 0.4977873f) * u +
           T * 0.6931025f;
}

/* As `threshold`, for a unit that is off. Under Metropolis, one that is on has the complement,
 * since the floor of -x is ~floor(x). */
INLINE vi whole_threshold(vi word, int metropolis, float T) {
    vf t = (vf)((vi)__builtin_convertvector(word, vf) & INT32_MAX);
    vf size = scaled_exponential(t, T);
    if (!metropolis)
        return __builtin_convertvector(size + scaled_log_of_rest(t, T), vi) ^ (word >> 31);
    vf allowed = allowed_cost(size, SPLAT(vf, T));
    return ~(__builtin_convertvector(allowed, vi) + ((vi)allowed >> 31));
}

INLINE Pair whole_thresholds(Rng *rng, int metropolis, float T) {
    vu word = random_words(rng) | 0x10001; /* never zero */
    return (Pair){whole_threshold((vi)word, metropolis, T),
                  whole_threshold((vi)(word << 16 | word >> 16), metropolis, T)};
}
