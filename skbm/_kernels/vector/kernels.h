/* What the vector code offers to Cython: one table of functions per instruction set. */
#pragma once
#include <stdint.h>

enum {
    GROUP = 32,     /* chains that share a word: bit c of word i is unit i in chain c */
    BLOCK = 64,     /* units that a dense sweep settles before it updates every field */
    PAD = 16,       /* every `width` is a multiple of the widest vector */
    WIDE = 2 * PAD, /* the same, for 16-bit numbers */
    BUNDLE_BYTES = 64, /* of one unit's narrow lanes: two groups at 8 bits, or one at 16 */
    EDGE_RUN = 4,   /* narrow sweeps pad each unit's edges to a multiple, for fewer branches */
    TABLED = 4096,  /* places from which a table of noise is read */
    TILE = 64,      /* units in a row of a Potts model's table: as many whole sites as fit */
    MOST_STATES = 32, /* of a site */
    MOST_CURVES = 3,  /* scores of an ordered column */
    TOGETHER = 8,     /* chains that draw their coupled columns side by side */
    RNG_WORDS = 4 * PAD, /* a generator's state, for each lane */
};

_Static_assert(GROUP == 8 * sizeof(uint32_t), "a word holds one unit of a group");
_Static_assert(BLOCK == 8 * sizeof(uint64_t), "a block's states fill one mask");
_Static_assert(GROUP % PAD == 0 && BLOCK % PAD == 0, "both are read in whole vectors");

/* How much of its two running means Adam keeps at each step. */
#define MOMENTUM_DECAY 0.9f
#define POWER_DECAY 0.99f

/* A network of 0/1 units in CSR form, with sorted indices. */
typedef struct {
    int64_t n_units;
    const int64_t *start;
    const int32_t *index;
    const double *weights, *biases;
    double scale;                                /* a power of two */
    const float *scaled_weights, *scaled_biases; /* divided by it, to fit float32 */
    const float *dense;                          /* scaled_weights as padded rows, or NULL */
    int64_t stride;                              /* of dense and of Group.fields */
} Graph;

typedef struct {
    int n_chains;
    uint32_t *on;
    const uint32_t *movable;
    uint32_t *rng;
    float *fields;     /* [chain][unit], kept by the sweeps that cache them */
    const float *base; /* [unit][chain], the log-odds at beta = 0; or NULL for even odds */
} Group;

/* A network whose weights are whole numbers. Each is repeated to fill its 32 bits. */
typedef struct {
    int64_t n_units;
    const int64_t *start;
    const int32_t *offsets; /* of the other end's row of states, in bytes */
    const int32_t *weights, *biases;
    int64_t n_noise;      /* a prime, no less than n_units */
    const int16_t *dense; /* padded rows, or NULL */
    int64_t stride;
} Narrow;

/* The groups that share a row of narrow lanes. The second may be NULL. */
typedef struct {
    uint32_t *on[2];
    const uint32_t *movable[2]; /* both NULL if nothing is clamped */
    uint32_t *rng;
    char *states; /* [unit][BUNDLE_BYTES] */
    void *pool;   /* for n_noise lanes, a row and a vector; or NULL if the chains share no noise */
} Bundle;

/* A network whose weights are whole numbers, with the units of each colour side by side. */
typedef struct {
    int64_t n_colours;
    const int64_t *bounds; /* of each colour, in multiples of WIDE */
    const int32_t *start;  /* of each unit's edges, in multiples of EDGE_RUN */
    const int32_t *others, *weights;
} Colouring;

typedef struct {
    int32_t *fields;
    int32_t *states, *movable; /* each 0 or -1 */
} ColouredChain;

/* A unit's log-odds are field / temperature + base_share * base, with a value for each chain. */
typedef struct {
    float temperatures[GROUP]; /* in the units of scaled_weights */
    float base_shares[GROUP];
    int metropolis;
} Rule;

/* Sites of n_states units each, of which one is on. Unit u is in tile u / TILE. */
typedef struct {
    int64_t n_sites, n_tiles;
    int n_states, per_tile;
    const void *table; /* the couplings, [tile][unit][TILE]: int16 multiples of step, or float */
    float step;        /* or 0. No sum of a unit's couplings can wrap. */
    const float *fields;
} Potts;

/* PAD chains of a Potts model. Their fields are beta * field + (1 - beta) * base. */
typedef struct {
    int32_t *held;          /* [site][chain]: TILE times the unit that is on */
    const int32_t *movable; /* [site][chain], or NULL */
    uint32_t *rng;
    int tempered;
    float betas[PAD];
    const float *bases[PAD];
} Sequences;

/* Consecutive coupled units, and their scores. BITS are any number of binary columns, and CATEGORIES
 * one column; each of their units is a score. LEVELS are one column with a few scores of its own. */
enum { BITS, CATEGORIES, LEVELS };
typedef struct {
    int32_t kind, unit, n_units, score, n_scores;
} Run;

/* Symmetric couplings between the scores of different columns. A row is a list of blocks. */
typedef struct {
    int64_t n_runs;
    const Run *runs;
    int64_t width, stride; /* of scores and of units, each with PAD to spare */
    const float *curves;   /* [k][unit]: the k-th score of its column, for LEVELS */
    const float *own;      /* [unit]: what the couplings within its column add to its bias */
    const int64_t *start;  /* [score]: its first block */
    const int32_t *places; /* [block]: the first of its scores */
    const float *blocks;
} Couplings;

/* At most TOGETHER chains whose coupled columns are to be drawn. */
typedef struct {
    int n;
    int64_t width;        /* of `rows` and `known` */
    float *rows;
    int are_cleared;      /* whether the rows' coupled units are all 0 */
    float *fields;        /* [chain][Couplings.stride] */
    const float *known;   /* or NULL; NaN where a unit is free */
    const float *betas;   /* or NULL for 1 */
    float *held;          /* each chain's pulls, and then its scores */
    const float *gumbels; /* or NULL for fresh noise */
    uint32_t *rng;
} CoupledChains;

/* One step of gradient ascent under an elastic-net penalty. */
typedef struct {
    int adam;
    float rate, l1, l2;
} Step;

/* A row of weights from one unit, whose mean is `mean`, to units whose means are `means`. */
typedef struct {
    float mean;
    const float *means;
    float own_shift;    /* out: step . means */
    float *other_shift; /* in and out: += mean * step */
} Centring;

#define REAL_KERNELS(real, suffix)                                                                 \
    int64_t (*nonzeros##suffix)(const real *row, int64_t n, int32_t *index, real *value);          \
    void (*add_rows##suffix)(const real *matrix, int64_t stride, int64_t width,                    \
                             const int64_t *start, const int32_t *index, const real *value,        \
                             int64_t n_rows, const real *bias, real *out, int64_t out_stride);     \
    void (*sigmoid##suffix)(const real *fields, int64_t n, real *out);                             \
    double (*softplus_sum##suffix)(const real *fields, real scale, const real *shift, int64_t n);  \
    real (*dot##suffix)(const real *left, const real *right, int64_t n);                           \
    real (*relax##suffix)(const int64_t *start, const int32_t *index, const real *weights,         \
                          const real *biases, int64_t n_units,                                     \
                          const uint32_t *movable, real *means, int64_t stride);

#define NARROW_KERNELS(bits)                                                                       \
    void (*spread_bits##bits)(const Narrow *, Bundle *);                                           \
    void (*gather_bits##bits)(const Narrow *, Bundle *);                                           \
    void (*sweep_narrow##bits)(const Narrow *, Bundle *, float temperature, int metropolis);

typedef struct {
    NARROW_KERNELS(8)
    NARROW_KERNELS(16)
    void (*sweep_coloured)(const Colouring *, const ColouredChain *, uint32_t *rng,
                           float temperature, int metropolis);
    void (*cache_fields16)(const Narrow *, Group *);
    void (*sweep_dense16)(const Narrow *, Group *, const Rule *);
    void (*add_rows16)(const int16_t *matrix, int64_t stride, int64_t width, const int64_t *start,
                       const int32_t *index, const float *signs, int64_t n_rows, int16_t *out,
                       int64_t out_stride);
    void (*widen_sums)(const int16_t *sums, float step, const float *bias, int64_t width,
                       float *fields);
    void (*round_rows)(const float *rows, int64_t stride, float step, int64_t width, int16_t *out,
                       int64_t out_stride, float *pairs);
    float (*add_reaches)(const float *row, int64_t width, float *ups, float *downs);

    void (*sweep_lanes)(const Graph *, Group *, const Rule *);
    void (*sweep_lanes64)(const Graph *, Group *, const Rule *);
    void (*sweep_sparse)(const Graph *, Group *, const Rule *);
    void (*sweep_dense)(const Graph *, Group *, const Rule *);
    void (*cache_fields)(const Graph *, Group *);
    void (*sweep_shuffled)(const Graph *, Group *, const Rule *);
    int (*descend)(const Graph *, Group *);
    void (*energies)(const Graph *, const uint32_t *on, double *out);
    void (*base_terms)(const Graph *, const Group *, float *out);

    void (*gumbel_noise)(uint32_t *rng, int64_t width, float *out);
    void (*normal_noise)(uint32_t *rng, int64_t width, float *out);
    void (*exponential_noise)(uint32_t *rng, int64_t width, float *out);
    void (*draw_bits)(const float *fields, uint32_t *rng, int64_t width, float *out);
    void (*draw_tabled_bits)(const float *fields, const float *gumbels, uint32_t *rng,
                             int64_t width, float *out);
    const float *(*tabled_noise)(const float *gumbels, uint32_t *rng);
    void (*restore)(const float *known, int64_t width, float *row);
    void (*blend)(const float *fields, const float *base, float beta, int64_t width, float *out);
    void (*move_means)(const float *fields, const float *shift, int64_t n, float tolerance,
                       float *means, float *change);
    int (*catch_up)(const float *now, int64_t width, float *before, float *change);

    void (*read_scores)(const Couplings *, const float *row, float *scores);
    void (*read_coupled)(const Couplings *, const float *row, float *held);
    void (*draw_coupled)(const Couplings *, const CoupledChains *);
    void (*rows_to_lanes)(const float *rows, int64_t n, int64_t width, float *lanes);
    void (*lanes_to_rows)(const float *lanes, int64_t n, int64_t width, float *rows);
    void (*bit_limits)(const float *fields, const float *known, uint32_t *rng, int64_t width,
                       float *limits);
    void (*pull_lanes)(const Couplings *, int64_t n_chains, float *states, float *pulls,
                       const float *betas);

    void (*edge_products)(const float *left, const float *right, int64_t width,
                          const int32_t *first, const int32_t *second, int64_t n, float *out);

    double (*activate)(const float *fields, const float *shift, int64_t n, float *means);
    void (*softmax)(const float *fields, int64_t n, float *means);
    void (*add_centred)(const float *row, const float *means, float share, int64_t width,
                        float *one, float *other);

    void (*ascend)(const Step *, const float *gradient, int64_t width, float *values,
                   float *momentum, float *power, Centring *);
    void (*rectify)(float *fields, int64_t width, int hard);
    void (*centre)(float *row, const float *means, float share, int64_t width, float *total);
    void (*transpose_strip)(const float *rows, int64_t stride, int64_t width, float *out,
                            int64_t out_stride);

    void (*sum_tile)(const Potts *, int64_t tile, const int32_t *held, int64_t n_groups, float *sums);
    void (*draw_tile)(const Potts *, int64_t tile, const Sequences *, const float *sums);
    void (*tile_means)(const Potts *, int64_t tile, const int32_t *held, const float *sums,
                       float *out);
    void (*round_tile)(const float *couplings, int n_sites, int n_states, const float *means,
                       float step, int16_t *out, float *reach, float *pull);
    void (*take_and_balance)(const float *total, float share, float *row, float *rest);
    double (*weigh_neighbours)(const int8_t *sequence, const int8_t *panel, const double *weights,
                               int64_t n_sites, int32_t allowed);

    REAL_KERNELS(float, 32)
    REAL_KERNELS(double, 64)
} Kernels;
