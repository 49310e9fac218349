/* Activations: for a classifier's exact gradient, for patch features, and of groups of units. */
#pragma once
#include "reals.h"

/* means = sigmoid(fields + shift). Returns the sum of the first n softpluses, from the same exps. */
static double activate(const float *fields, const float *shift, int64_t n, float *means) {
    double total = 0;
    for (int64_t first = 0; first < n; first += RUN32) {
        vf positive = {0}, product = SPLAT(vf, 1.0f);
        int32_t count = n - first < RUN32 ? n - first : RUN32;
        for (int32_t i = 0; i < count; i += LANES) {
            vf x = AT(vf, fields + first + i) + AT(vf, shift + first + i);
            vi real = (vi){EACH_LANE(PLUS, 0)} < count - i, on = (x > 0) & real;
            vf small = (vf)((vi)exp_of_minus_abs32(x) & real);
            positive += (vf)((vi)x & on);
            product += product * small;
            AT(vf, means + first + i) = CHOOSE(on, SPLAT(vf, 1.0f), small) / (1.0f + small);
        }
        double whole = 1;
        UNROLL for (int k = 0; k < LANES; k++) whole *= product[k];
        total += sum_lanes32(positive) + log(whole);
    }
    return total;
}

/* Reads up to a vector past the n fields, and writes n means. */
static void softmax(const float *fields, int64_t n, float *means) {
    const vi lane = {EACH_LANE(PLUS, 0)};
    float peak = fields[0];
    vf peaks = SPLAT(vf, peak), sums = {0};
    for (int32_t i = 0; i < n; i += LANES) {
        vf x = AT(vf, fields + i);
        peaks = CHOOSE((lane < (int32_t)n - i) & (x > peaks), x, peaks);
    }
    UNROLL for (int k = 0; k < LANES; k++) peak = peaks[k] > peak ? peaks[k] : peak;
    for (int32_t i = 0; i < n; i += LANES) {
        vi inside = lane < (int32_t)n - i;
        vf term = (vf)((vi)exp_of_minus_abs32(AT(vf, fields + i) - peak) & inside);
        sums += term;
        if (i + LANES <= n)
            AT(vf, means + i) = term;
        else
            memcpy(means + i, &term, (n - i) * sizeof(float));
    }
    float scale = 1 / sum_lanes32(sums);
    for (int64_t k = 0; k < n; k++) means[k] *= scale;
}

/* Adds share * (row - means) to two totals. */
static void add_centred(const float *row, const float *means, float share, int64_t width,
                        float *one, float *other) {
    for (int64_t i = 0; i < width; i += LANES) {
        vf term = share * (AT(vf, row + i) - AT(vf, means + i));
        AT(vf, one + i) += term;
        AT(vf, other + i) += term;
    }
}

/* The positive part of each field, or if hard, whether it has one. */
static void rectify(float *fields, int64_t width, int hard) {
    for (int64_t i = 0; i < width; i += LANES) {
        vf x = AT(vf, fields + i);
        AT(vf, fields + i) = (vf)((x > 0) & (hard ? (vi)SPLAT(vf, 1.f) : (vi)x));
    }
}
