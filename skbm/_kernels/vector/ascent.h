/* The optimisers: SGD and Adam, with an L2 gradient and a proximal L1 step. */
#pragma once
#include "reals.h"

INLINE void ascend_by(Step step, const float *gradient, int64_t width, float *values,
                      float *momentum, float *power, Centring *centring, int adam) {
    Centring row = centring ? *centring : (Centring){0};
    vf own_shift = {0};
    for (int64_t i = 0; i < width; i += LANES) {
        vf old = AT(vf, values + i), direction = AT(vf, gradient + i) - step.l2 * old;
        vf rate = SPLAT(vf, step.rate);
        if (adam) {
            /* The small constants are Adam's epsilon, and keep idle weights out of the slow
             * denormal range. The caller folds the bias correction into the rate. */
            vf square = POWER_DECAY * AT(vf, power + i) +
                        (1 - POWER_DECAY) * (direction * direction + 1e-14f);
            direction = MOMENTUM_DECAY * AT(vf, momentum + i) + (1 - MOMENTUM_DECAY) * direction;
            direction = (direction + 1e-20f) - 1e-20f;
            AT(vf, power + i) = square;
            AT(vf, momentum + i) = direction;
            rate *= inverse_sqrt(square);
        }
        vf new = old + rate * direction;
        if (step.l1 > 0) {
            vf pull = rate * step.l1;
            new = (vf)(((new > pull) & (vi)(new - pull)) | ((new < -pull) & (vi)(new + pull)));
        }
        AT(vf, values + i) = new;
        if (centring) {
            own_shift += (new - old) * AT(vf, row.means + i);
            AT(vf, row.other_shift + i) += row.mean * (new - old);
        }
    }
    if (centring) centring->own_shift = sum_lanes32(own_shift);
}

static void ascend(const Step *step, const float *gradient, int64_t width, float *values,
                   float *momentum, float *power, Centring *centring) {
    if (step->adam)
        ascend_by(*step, gradient, width, values, momentum, power, centring, 1);
    else
        ascend_by(*step, gradient, width, values, momentum, power, centring, 0);
}

/* row = share * (row - means), and total += row. */
static void centre(float *row, const float *means, float share, int64_t width, float *total) {
    for (int64_t i = 0; i < width; i += LANES) {
        AT(vf, row + i) = share * (AT(vf, row + i) - AT(vf, means + i));
        AT(vf, total + i) += AT(vf, row + i);
    }
}

/* log2(LANES) perfect shuffles transpose a square. */
INLINE void transpose_square(vf *square) {
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        vf next[LANES];
        UNROLL for (int k = 0; k < LANES / 2; k++) {
            next[2 * k] = ZIP(square[k], square[k + LANES / 2], 0);
            next[2 * k + 1] = ZIP(square[k], square[k + LANES / 2], LANES / 2);
        }
        UNROLL for (int k = 0; k < LANES; k++) square[k] = next[k];
    }
}

/* Copies PAD rows into PAD columns. */
static void transpose_strip(const float *rows, int64_t stride, int64_t width, float *out,
                            int64_t out_stride) {
    for (int64_t i = 0; i < width; i += LANES) {
        for (int top = 0; top < PAD; top += LANES) {
            vf square[LANES];
            UNROLL for (int k = 0; k < LANES; k++) square[k] = AT(vf, rows + (top + k) * stride + i);
            transpose_square(square);
            UNROLL for (int k = 0; k < LANES; k++) AT(vf, out + (i + k) * out_stride + top) = square[k];
        }
    }
}
