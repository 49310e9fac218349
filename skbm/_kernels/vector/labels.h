/* Activations of hidden units: for a classifier's exact gradient, and for patch features. */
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
