/* Gathers the vector code into the table named TABLE. */
#include "ascent.h"
#include "changes.h"
#include "coloured.h"
#include "coupled_lanes.h"
#include "couplings.h"
#include "dots.h"
#include "labels.h"
#include "narrow.h"
#include "sites.h"

#define ENTRY(name) .name = name
#define BOTH(name) ENTRY(name##32), ENTRY(name##64)
#define NARROWS(name) ENTRY(name##8), ENTRY(name##16)

const Kernels TABLE = {
    NARROWS(spread_bits), NARROWS(gather_bits), NARROWS(sweep_narrow), ENTRY(sweep_coloured),
    ENTRY(cache_fields16), ENTRY(sweep_dense16), ENTRY(add_rows16), ENTRY(widen_sums),
    ENTRY(round_rows), ENTRY(add_reaches), ENTRY(draw_tabled_bits), ENTRY(tabled_noise),
    ENTRY(sweep_lanes), ENTRY(sweep_lanes64), ENTRY(sweep_sparse), ENTRY(sweep_dense),
    ENTRY(cache_fields), ENTRY(sweep_shuffled), ENTRY(descend), ENTRY(energies), ENTRY(base_terms),
    ENTRY(exponential_noise), ENTRY(gumbel_noise), ENTRY(normal_noise),
    ENTRY(draw_bits), ENTRY(restore), ENTRY(blend), ENTRY(catch_up), ENTRY(move_means),
    ENTRY(edge_products), ENTRY(activate), ENTRY(softmax), ENTRY(rectify), ENTRY(add_centred),
    ENTRY(read_scores), ENTRY(read_coupled), ENTRY(draw_coupled),
    ENTRY(rows_to_lanes), ENTRY(lanes_to_rows), ENTRY(bit_limits), ENTRY(pull_lanes),
    ENTRY(ascend), ENTRY(centre), ENTRY(transpose_strip),
    ENTRY(sum_tile), ENTRY(draw_tile), ENTRY(tile_means), ENTRY(round_tile),
    ENTRY(take_and_balance), ENTRY(weigh_neighbours),
    BOTH(nonzeros), BOTH(add_rows), BOTH(sigmoid), BOTH(softplus_sum), BOTH(dot), BOTH(relax),
};
