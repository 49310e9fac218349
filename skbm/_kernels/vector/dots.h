/* Many dot products at once. Adding up the lanes of one sum costs as much as a short product, so
 * LANES sums share that work. */
#pragma once
#include "reals.h"

/* Lane k of the result is the total of sums[k]. It overwrites them. */
INLINE vf lane_totals(vf *sums) {
    UNROLL for (int half = LANES / 2; half; half /= 2) {
        UNROLL for (int k = 0; k < half; k++)
            sums[k] = ZIP(sums[k], sums[k + half], 0) + ZIP(sums[k], sums[k + half], LANES / 2);
    }
    return sums[0];
}

/* out[e] += left[first[e]] . right[second[e]] */
static void edge_products(const float *left, const float *right, int64_t width,
                          const int32_t *first, const int32_t *second, int64_t n, float *out) {
    int64_t e = 0;
    for (; e + LANES <= n; e += LANES) {
        vf sums[LANES];
        UNROLL for (int k = 0; k < LANES; k++) {
            const float *a = left + first[e + k] * width, *b = right + second[e + k] * width;
            vf sum = {0};
            for (int64_t i = 0; i < width; i += LANES) sum += AT(vf, a + i) * AT(vf, b + i);
            sums[k] = sum;
        }
        AT(vf, out + e) += lane_totals(sums);
    }
    for (; e < n; e++) out[e] += dot32(left + first[e] * width, right + second[e] * width, width);
}
