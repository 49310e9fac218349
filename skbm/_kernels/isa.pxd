from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint32_t


cdef extern from "vector/kernels.h" nogil:
    enum:
        GROUP
        BLOCK
        PAD
        WIDE
        BUNDLE_BYTES
        EDGE_RUN
        TABLED
        TILE
        MOST_STATES
        MOST_CURVES
        TOGETHER
        RNG_WORDS
        BITS
        CATEGORIES
        LEVELS
    const float MOMENTUM_DECAY, POWER_DECAY

    ctypedef struct Graph:
        int64_t n_units, stride
        const int64_t *start
        const int32_t *index
        const double *weights
        const double *biases
        const float *scaled_weights
        const float *scaled_biases
        const float *dense
        double scale

    ctypedef struct Group:
        int n_chains
        uint32_t *on
        const uint32_t *movable
        uint32_t *rng
        float *fields
        const float *base

    ctypedef struct Narrow:
        int64_t n_units, n_noise, stride
        const int64_t *start
        const int32_t *offsets
        const int32_t *weights
        const int32_t *biases
        const int16_t *dense

    ctypedef struct Bundle:
        uint32_t *on[2]
        const uint32_t *movable[2]
        uint32_t *rng
        char *states
        void *pool

    ctypedef struct Colouring:
        int64_t n_colours
        const int64_t *bounds
        const int32_t *start
        const int32_t *others
        const int32_t *weights

    ctypedef struct ColouredChain:
        int32_t *fields
        int32_t *states
        int32_t *movable

    ctypedef struct Rule:
        float temperatures[GROUP]
        float base_shares[GROUP]
        bint metropolis

    ctypedef struct Potts:
        int64_t n_sites, n_tiles
        int n_states, per_tile
        const void *table
        float step
        const float *fields

    ctypedef struct Sequences:
        int32_t *held
        const int32_t *movable
        uint32_t *rng
        bint tempered
        float betas[PAD]
        const float *bases[PAD]

    ctypedef struct Run:
        int32_t kind, unit, n_units, score, n_scores

    ctypedef struct Couplings:
        int64_t n_runs, width, stride
        const Run *runs
        const float *curves
        const float *own
        const int64_t *start
        const int32_t *places
        const float *blocks

    ctypedef struct CoupledChains:
        int n
        int64_t width
        float *rows
        bint are_cleared
        float *fields
        const float *known
        const float *betas
        float *held
        const float *gumbels
        uint32_t *rng

    ctypedef struct Step:
        bint adam
        float rate, l1, l2

    ctypedef struct Centring:
        float mean, own_shift
        const float *means
        float *other_shift

    ctypedef struct Kernels:
        void (*spread_bits8)(const Narrow *, Bundle *) nogil
        void (*spread_bits16)(const Narrow *, Bundle *) nogil
        void (*gather_bits8)(const Narrow *, Bundle *) nogil
        void (*gather_bits16)(const Narrow *, Bundle *) nogil
        void (*sweep_narrow8)(const Narrow *, Bundle *, float, int) nogil
        void (*sweep_narrow16)(const Narrow *, Bundle *, float, int) nogil
        void (*sweep_coloured)(const Colouring *, const ColouredChain *, uint32_t *, float, int) nogil
        void (*cache_fields16)(const Narrow *, Group *) nogil
        void (*sweep_dense16)(const Narrow *, Group *, const Rule *) nogil
        void (*add_rows16)(const int16_t *, int64_t, int64_t, const int64_t *, const int32_t *,
                           const float *, int64_t, int16_t *, int64_t) nogil
        void (*widen_sums)(const int16_t *, float, const float *, int64_t, float *) nogil
        void (*round_rows)(const float *, int64_t, float, int64_t, int16_t *, int64_t, float *) nogil
        float (*add_reaches)(const float *, int64_t, float *, float *) nogil

        void (*sweep_lanes)(const Graph *, Group *, const Rule *) nogil
        void (*sweep_lanes64)(const Graph *, Group *, const Rule *) nogil
        void (*sweep_sparse)(const Graph *, Group *, const Rule *) nogil
        void (*sweep_dense)(const Graph *, Group *, const Rule *) nogil
        void (*cache_fields)(const Graph *, Group *) nogil
        void (*sweep_shuffled)(const Graph *, Group *, const Rule *) nogil
        bint (*descend)(const Graph *, Group *) nogil
        void (*energies)(const Graph *, const uint32_t *, double *) nogil
        void (*base_terms)(const Graph *, const Group *, float *) nogil

        void (*gumbel_noise)(uint32_t *, int64_t, float *) nogil
        void (*normal_noise)(uint32_t *, int64_t, float *) nogil
        void (*exponential_noise)(uint32_t *, int64_t, float *) nogil
        void (*draw_bits)(const float *, uint32_t *, int64_t, float *) nogil
        void (*draw_tabled_bits)(const float *, const float *, uint32_t *, int64_t, float *) nogil
        const float *(*tabled_noise)(const float *, uint32_t *) nogil
        void (*restore)(const float *, int64_t, float *) nogil
        void (*blend)(const float *, const float *, float, int64_t, float *) nogil
        void (*move_means)(const float *, const float *, int64_t, float, float *, float *) nogil
        bint (*catch_up)(const float *, int64_t, float *, float *) nogil

        void (*read_scores)(const Couplings *, const float *, float *) nogil
        void (*read_coupled)(const Couplings *, const float *, float *) nogil
        void (*draw_coupled)(const Couplings *, const CoupledChains *) nogil
        void (*rows_to_lanes)(const float *, int64_t, int64_t, float *) nogil
        void (*lanes_to_rows)(const float *, int64_t, int64_t, float *) nogil
        void (*bit_limits)(const float *, const float *, uint32_t *, int64_t, float *) nogil
        void (*pull_lanes)(const Couplings *, int64_t, float *, float *, const float *) nogil

        void (*edge_products)(const float *, const float *, int64_t, const int32_t *,
                              const int32_t *, int64_t, float *) nogil

        double (*activate)(const float *, const float *, int64_t, float *) nogil
        void (*softmax)(const float *, int64_t, float *) nogil
        void (*add_centred)(const float *, const float *, float, int64_t, float *, float *) nogil

        void (*ascend)(const Step *, const float *, int64_t, float *, float *, float *, Centring *) nogil
        void (*rectify)(float *, int64_t, int) nogil
        void (*centre)(float *, const float *, float, int64_t, float *) nogil
        void (*transpose_strip)(const float *, int64_t, int64_t, float *, int64_t) nogil

        void (*sum_tile)(const Potts *, int64_t, const int32_t *, int64_t, float *) nogil
        void (*draw_tile)(const Potts *, int64_t, const Sequences *, const float *) nogil
        void (*tile_means)(const Potts *, int64_t, const int32_t *, const float *, float *) nogil
        void (*round_tile)(const float *, int, int, const float *, float, int16_t *, float *,
                           float *) nogil
        void (*take_and_balance)(const float *, float, float *, float *) nogil
        double (*weigh_neighbours)(const int8_t *, const int8_t *, const double *, int64_t,
                                   int32_t) nogil

        int64_t (*nonzeros32)(const float *, int64_t, int32_t *, float *) nogil
        int64_t (*nonzeros64)(const double *, int64_t, int32_t *, double *) nogil
        void (*add_rows32)(const float *, int64_t, int64_t, const int64_t *, const int32_t *,
                           const float *, int64_t, const float *, float *, int64_t) nogil
        void (*add_rows64)(const double *, int64_t, int64_t, const int64_t *, const int32_t *,
                           const double *, int64_t, const double *, double *, int64_t) nogil
        void (*sigmoid32)(const float *, int64_t, float *) nogil
        void (*sigmoid64)(const double *, int64_t, double *) nogil
        double (*softplus_sum32)(const float *, float, const float *, int64_t) nogil
        double (*softplus_sum64)(const double *, double, const double *, int64_t) nogil
        float (*dot32)(const float *, const float *, int64_t) nogil
        double (*dot64)(const double *, const double *, int64_t) nogil
        float (*relax32)(const int64_t *, const int32_t *, const float *, const float *,
                         int64_t, const uint32_t *, float *, int64_t) nogil
        double (*relax64)(const int64_t *, const int32_t *, const double *, const double *,
                          int64_t, const uint32_t *, double *, int64_t) nogil


cdef const Kernels *simd
