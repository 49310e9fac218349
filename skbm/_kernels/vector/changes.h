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
