/* Included once for each width of lane. A unit's states are a row of lanes, each 0 or -1. */
#define N_CHAINS (BUNDLE_BYTES / (int)sizeof(lane))

INLINE uint64_t NAME(bundle_word)(const uint32_t *const *words, int64_t unit) {
    return words[0][unit] | (N_CHAINS > GROUP && words[1] ? (uint64_t)words[1][unit] << GROUP : 0);
}

INLINE void NAME(spread_word)(uint64_t word, void *row) {
#if LANES == 16 && NARROW == 8
    AT(vn, row) = (vn)_mm512_movm_epi8(word);
#elif LANES == 16
    AT(vn, row) = (vn)_mm512_movm_epi16(word);
#else
    /* A product copies some bits into each lane of a word, where a mask keeps the lane's own. */
    const uint64_t ones = NARROW == 8 ? 0x0101010101010101 : 0x0001000100010001;
    const uint64_t own = NARROW == 8 ? 0x8040201008040201 : 0x0008000400020001;
    UNROLL for (int p = 0; p < (int)ROW_PARTS; p++) {
        vul copies;
        UNROLL for (int k = 0; k < LANES / 2; k++)
            copies[k] = (word >> (p * LANES / 2 + k) * 64 / NARROW & (NARROW == 8 ? 255 : 15)) * ones;
        ((vn *)row)[p] = (vn)(copies & own) != 0;
    }
#endif
}

static void NAME(spread_bits)(const Narrow *graph, Bundle *bundle) {
    for (int64_t unit = 0; unit < graph->n_units; unit++)
        NAME(spread_word)(NAME(bundle_word)((const uint32_t *const *)bundle->on, unit),
                          bundle->states + unit * BUNDLE_BYTES);
}

static void NAME(gather_bits)(const Narrow *graph, Bundle *bundle) {
    for (int64_t unit = 0; unit < graph->n_units; unit++) {
        const char *row = bundle->states + unit * BUNDLE_BYTES;
        uint64_t word = 0;
#if LANES == 16 && NARROW == 8
        word = _mm512_movepi8_mask(AT(__m512i, row));
#elif LANES == 16
        word = _mm512_movepi16_mask(AT(__m512i, row));
#else
        const uint64_t ones = NARROW == 8 ? 0x0101010101010101 : 0x0001000100010001;
        const uint64_t own = NARROW == 8 ? 0x8040201008040201 : 0x0008000400020001;
        UNROLL for (int k = 0; k < BUNDLE_BYTES / 8; k++) {
            uint64_t lanes;
            memcpy(&lanes, row + 8 * k, 8);
            word |= (lanes & own) * ones >> (64 - NARROW) << k * 64 / NARROW;
        }
#endif
        bundle->on[0][unit] = word;
        if (N_CHAINS > GROUP && bundle->on[1]) bundle->on[1][unit] = word >> GROUP;
    }
}

INLINE void NAME(sweep_by)(Narrow graph, Bundle bundle, float temperature, int metropolis,
                           int clamped, int pooled) {
    Rng rng = load_rng(bundle.rng);
    int64_t place = 0, stride = 0;
    vn signs[ROW_PARTS] = {{0}};
    if (pooled) {
        for (int64_t i = 0; i < graph.n_noise + N_CHAINS; i += sizeof(vn) / sizeof(lane))
            AT(vn, (lane *)bundle.pool + i) = NAME(thresholds)(&rng, metropolis, temperature);
        /* n_noise is prime, so any stride visits each place once. */
        place = random_below(&rng, graph.n_noise);
        stride = 1 + random_below(&rng, graph.n_noise - 1);
        UNROLL for (int p = 0; p < (int)ROW_PARTS; p++)
            signs[p] = (vn)(random_words(&rng) >> 1 << 1) < 0;
    }
    for (int64_t unit = 0; unit < graph.n_units; unit++) {
        uint64_t movable = clamped ? NAME(bundle_word)(bundle.movable, unit) : 1;
        if (!movable) continue;
        place += stride;
        place -= place >= graph.n_noise ? graph.n_noise : 0;
        vn *own = (vn *)(bundle.states + unit * BUNDLE_BYTES), fields[ROW_PARTS], free[ROW_PARTS];
        UNROLL for (int p = 0; p < (int)ROW_PARTS; p++) fields[p] = (vn)SPLAT(vi, graph.biases[unit]);
        for (int64_t edge = graph.start[unit]; edge < graph.start[unit + 1]; edge += EDGE_RUN) {
            UNROLL for (int k = 0; k < EDGE_RUN; k++) {
                const vn *other = (const vn *)(bundle.states + graph.offsets[edge + k]);
                UNROLL for (int p = 0; p < (int)ROW_PARTS; p++)
                    fields[p] += other[p] & (vn)SPLAT(vi, graph.weights[edge + k]);
            }
        }
        if (clamped) NAME(spread_word)(movable, free);
        UNROLL for (int p = 0; p < (int)ROW_PARTS; p++) {
            vn limits = pooled ? ((const vn *)((lane *)bundle.pool + place))[p]
                               : NAME(thresholds)(&rng, metropolis, temperature);
            vn drawn = fields[p] > (limits ^ (metropolis ? own[p] : signs[p]));
            own[p] = clamped ? CHOOSE(free[p], drawn, own[p]) : drawn;
        }
    }
    store_rng(bundle.rng, rng);
}

static void NAME(sweep_narrow)(const Narrow *graph, Bundle *bundle, float temperature,
                               int metropolis) {
    temperature = fminf(temperature, HOTTEST);
    if (bundle->movable[0])
        NAME(sweep_by)(*graph, *bundle, temperature, metropolis, 1, bundle->pool != NULL);
    else if (bundle->pool)
        NAME(sweep_by)(*graph, *bundle, temperature, metropolis, 0, 1);
    else if (metropolis)
        NAME(sweep_by)(*graph, *bundle, temperature, 1, 0, 0);
    else
        NAME(sweep_by)(*graph, *bundle, temperature, 0, 0, 0);
}

#undef N_CHAINS
#undef NARROW
#undef lane
#undef vn
#undef NAME
