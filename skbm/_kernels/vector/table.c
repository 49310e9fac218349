/* Gathers the vector code into the table named TABLE. */
#include "ascent.h"
#include "cached.h"
#include "changes.h"
#include "dots.h"
#include "labels.h"

#define ENTRY(name) .name = name
#define BOTH(name) ENTRY(name##32), ENTRY(name##64)

const Kernels TABLE = {
    ENTRY(sweep_lanes), ENTRY(sweep_lanes64), ENTRY(sweep_sparse), ENTRY(sweep_dense),
    ENTRY(cache_fields), ENTRY(descend), ENTRY(energies), ENTRY(base_terms),
    ENTRY(exponential_noise), ENTRY(gumbel_noise), ENTRY(normal_noise),
    ENTRY(draw_bits), ENTRY(restore), ENTRY(blend), ENTRY(catch_up),
    ENTRY(edge_products), ENTRY(activate), ENTRY(add_centred),
    ENTRY(ascend), ENTRY(centre), ENTRY(transpose_strip),
    BOTH(nonzeros), BOTH(add_rows), BOTH(sigmoid), BOTH(softplus_sum), BOTH(dot), BOTH(relax),
};
