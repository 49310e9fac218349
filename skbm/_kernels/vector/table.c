/* Gathers the vector code into the table named TABLE. Each header builds on those above it. */
#include <math.h>
#include <string.h>

#include "kernels.h"
#include "simd.h"

#define BITS 32
#include "real.h"
#define BITS 64
#include "real.h"

#include "ascent.h"
#include "changes.h"
#include "dots.h"
#include "labels.h"

#include "random.h"

#include "lanes.h"

#include "cached.h"

#define ENTRY(name) .name = name
#define BOTH(name) ENTRY(name##32), ENTRY(name##64)

const Kernels TABLE = {
    ENTRY(sweep_lanes), ENTRY(sweep_sparse), ENTRY(sweep_dense), ENTRY(cache_fields),
    ENTRY(descend), ENTRY(energies),
    ENTRY(exponential_noise), ENTRY(gumbel_noise), ENTRY(normal_noise),
    ENTRY(draw_bits), ENTRY(restore), ENTRY(temper), ENTRY(catch_up),
    ENTRY(edge_products), ENTRY(activate), ENTRY(add_centred),
    ENTRY(ascend), ENTRY(centre), ENTRY(transpose_strip),
    BOTH(nonzeros), BOTH(add_rows), BOTH(sigmoid), BOTH(softplus_sum), BOTH(dot), BOTH(relax),
};
