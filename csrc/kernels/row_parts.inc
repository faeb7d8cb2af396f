/* Rows that are not padded. Their last vector may be partial, and what follows it is another row's. */

/* The `n` floats from p on, where n is at most VEC_WIDTH. Half a vector is the usual rest on AVX2
 * (dimensions 100 and 300), and as a constant it is a plain load, which an earlier store can feed. */
FM_INLINE vec load_part(const float *p, size_t n) {
    if (VEC_WIDTH == 8 && n == 4) return vec_load_first(p, 4);
    return load_some(p, n);
}

FM_INLINE void store_part(float *p, vec v, size_t n) {
    if (VEC_WIDTH == 8 && n == 4) vec_store_first(p, v, 4);
    else store_some(p, v, n);
}

/* Runs `call` with `rest` as the floats after a row's whole vectors, if there are any. */
#define WITH_REST(dim, call)                                                 \
    do {                                                                     \
        if (VEC_WIDTH == 8 && (dim) % VEC_WIDTH == 4) {                      \
            const size_t rest = 4;                                           \
            call;                                                            \
        } else if ((dim) % VEC_WIDTH) {                                      \
            const size_t rest = (dim) % VEC_WIDTH;                           \
            call;                                                            \
        }                                                                    \
    } while (0)

/* Runs `call` for each `tile` of up to 8 vectors from column `c` on, of which the last has `last`
 * floats. One pass takes all the rest, since each may end in a branch that is hard to predict. */
#define TILE_CASE(n, call) case n: { const int tile = n; call; } break;
#define FOR_TILES(dim, call)                                                                        \
    do {                                                                                            \
        size_t c = 0, last = VEC_WIDTH;                                                             \
        for (; c + 8 * VEC_WIDTH < (dim); c += 8 * VEC_WIDTH) {                                     \
            const int tile = 8;                                                                     \
            call;                                                                                   \
        }                                                                                           \
        last = ((dim) - 1) % VEC_WIDTH + 1;                                                         \
        switch (((dim) - c + VEC_WIDTH - 1) / VEC_WIDTH) {                                          \
            TILE_CASE(1, call) TILE_CASE(2, call) TILE_CASE(3, call) TILE_CASE(4, call)             \
            TILE_CASE(5, call) TILE_CASE(6, call) TILE_CASE(7, call) TILE_CASE(8, call)             \
        }                                                                                           \
    } while (0)
