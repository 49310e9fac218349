/* From one sweep to the next, a product with a state can often be corrected for less than it costs
 * to compute again. */
#pragma once
#include "reals.h"

/* change = now - before, and before = now. Returns whether the change has the fewer nonzeros. */
static int catch_up(const float *now, int64_t width, float *before, float *change) {
    vi savings = {0};
    for (int64_t i = 0; i < width; i += LANES) {
        vf state = AT(vf, now + i), step = state - AT(vf, before + i);
        savings += (step != 0) - (state != 0); /* true is -1 */
        AT(vf, before + i) = state;
        AT(vf, change + i) = step;
    }
    return sum_lanes32(__builtin_convertvector(savings, vf)) > 0;
}

/* Moves to sigmoid(fields + shift) the n means that are further than `tolerance` from it. */
static void move_means(const float *fields, const float *shift, int64_t n, float tolerance,
                       float *means, float *change) {
    for (int64_t i = 0; i < n; i += LANES) {
        vf field = {0}, mean = {0};
        size_t size = (n - i) * sizeof(float);
        if (i + LANES <= n)
            field = AT(vf, fields + i) + AT(vf, shift + i), mean = AT(vf, means + i);
        else
            for (int k = 0; k < n - i; k++) field[k] = fields[i + k] + shift[i + k], mean[k] = means[i + k];
        vf step = sigmoid_lanes32(field) - mean;
        AT(vf, change + i) = step = (vf)((vi)step & ((step > tolerance) | (step < -tolerance)));
        mean += step;
        if (i + LANES <= n)
            AT(vf, means + i) = mean;
        else
            memcpy(means + i, &mean, size);
    }
}
