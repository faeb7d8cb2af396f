/* Both passes hold a word's row in registers while its parts go by. */

/* How many parts before their use rows are fetched into the cache. */
#define PARTS_AHEAD 6

/* On `tile` vectors of word k's columns from c on, the last with `rest` of them. */
FM_INLINE void parts_tile(const fm_composition *words, size_t k, size_t c, int tile, size_t rest, int forward) {
    const size_t begin = k ? words->ends[k - 1] : 0, end = words->ends[k];
    const size_t last = words->ends[words->n_words - 1] - 1;
    float *const *parts = words->parts;
    float *mean = words->means + k * words->stride + c, *first = words->first_means + k * words->stride + c;
    vec held[8];
    FM_UNROLL for (int v = 0; v < tile; v++)
        held[v] = forward ? vec_set(0) : vec_sub(vec_load(mean + v * VEC_WIDTH), vec_load(first + v * VEC_WIDTH));
    for (size_t i = begin; i < end; i++) {
        float *row = parts[i] + c;
        const float *later = parts[FM_MIN(i + PARTS_AHEAD, last)] + c;
        FM_UNROLL for (int v = 0; v < tile; v++) {
            if (v * VEC_WIDTH % FM_LINE_FLOATS == 0) FM_PREFETCH_TO_WRITE(later + v * VEC_WIDTH);
            const size_t n = v + 1 < tile ? VEC_WIDTH : rest;
            const vec sum = vec_add(held[v], load_part(row + v * VEC_WIDTH, n));
            if (forward) held[v] = sum;
            else store_part(row + v * VEC_WIDTH, sum, n);
        }
        /* A row that begins inside a cache line may reach into one more. */
        FM_PREFETCH_TO_WRITE(later + (tile - 1) * VEC_WIDTH + rest - 1);
    }
    if (!forward) return;
    FM_UNROLL for (int v = 0; v < tile; v++) {
        held[v] = vec_mul(vec_set(1 / (float)(end - begin)), held[v]);
        vec_store(mean + v * VEC_WIDTH, held[v]);
        vec_store(first + v * VEC_WIDTH, held[v]);
    }
}

FM_INLINE void parts_pass(const fm_composition *words, int forward) {
    const size_t dim = words->dim;
    for (size_t k = 0; k < words->n_words; k++) FOR_TILES(dim, parts_tile(words, k, c, tile, last, forward));
}

static void compose(const fm_composition *words) { parts_pass(words, 1); }

static void spread(const fm_composition *words) { parts_pass(words, 0); }
