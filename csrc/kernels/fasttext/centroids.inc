/* centroids.h says what this computes. Each lane holds one point, since a point has few coordinates. */
#include <math.h>

/* Searches for `n` vectors of points from `first` on, each of which has `lanes` points. */
FM_INLINE void search_points(uint8_t *codes, float *distances, const fm_centroid_search *search, size_t first,
                             size_t width, int n, size_t lanes) {
    vec least[4], nearest[4], number = vec_set(0);
    FM_UNROLL for (int v = 0; v < n; v++) least[v] = vec_set(INFINITY), nearest[v] = number;
    for (size_t k = 0; k < search->n_centroids; k++, number = vec_add(number, vec_set(1))) {
        vec squares[4] = {vec_set(0), vec_set(0), vec_set(0), vec_set(0)};
        for (size_t c = 0; c < width; c++) {
            const float *column = search->columns + c * search->n_points + first;
            const vec centre = vec_set(search->centroids[k * search->stride + c]);
            FM_UNROLL for (int v = 0; v < n; v++) {
                const vec points =
                    lanes == VEC_WIDTH ? vec_load(column + v * VEC_WIDTH) : vec_load_first(column, lanes);
                const vec gap = vec_sub(points, centre);
                squares[v] = vec_fma(gap, gap, squares[v]);
            }
        }
        FM_UNROLL for (int v = 0; v < n; v++) {
            nearest[v] = vec_if_greater(least[v], squares[v], number, nearest[v]);
            least[v] = vec_if_greater(least[v], squares[v], squares[v], least[v]);
        }
    }
    FM_UNROLL for (int v = 0; v < n; v++) {
        uint8_t bytes[VEC_WIDTH];
        float floats[VEC_WIDTH];
        vec_store_bytes(bytes, nearest[v]);
        vec_store(floats, least[v]);
        memcpy(codes + first + v * VEC_WIDTH, bytes, lanes);
        memcpy(distances + first + v * VEC_WIDTH, floats, lanes * sizeof(float));
    }
}

static void nearest_centroids(uint8_t *codes, float *distances, const fm_centroid_search *search) {
    const size_t count = search->n_points, width = search->width;
    size_t i = 0;
    /* Two is fastText's usual width, and as a constant it removes the innermost loop. */
    for (; width == 2 && i + 4 * VEC_WIDTH <= count; i += 4 * VEC_WIDTH)
        search_points(codes, distances, search, i, 2, 4, VEC_WIDTH);
    for (; i + 4 * VEC_WIDTH <= count; i += 4 * VEC_WIDTH)
        search_points(codes, distances, search, i, width, 4, VEC_WIDTH);
    for (; i < count; i += VEC_WIDTH)
        search_points(codes, distances, search, i, width, 1, FM_MIN(count - i, VEC_WIDTH));
}
