static void merge_rows(const fm_copied_rows *copied, const uint32_t *listed, size_t n) {
    const fm_copied_rows m = *copied;
    /* Some hundreds of floats ahead, so that a far core has time to hand them over. */
    const size_t ahead = FM_MIN(16, 1 + 512 / m.width);
    for (size_t i = 0; i < n; i++) {
        const size_t k = listed[i], later = listed[FM_MIN(i + ahead, n - 1)];
        float *shared = m.shared + m.rows[k] * m.width, *own = m.own + k * m.width, *base = m.base + k * m.width;
        const float *later_shared = m.shared + m.rows[later] * m.width, *later_base = m.base + later * m.width;
        for (size_t c = 0; c < m.width; c += VEC_WIDTH) {
            if (c % FM_LINE_FLOATS == 0) {
                FM_PREFETCH_TO_WRITE(later_shared + c);
                FM_PREFETCH_TO_WRITE(later_base + c);
            }
            const size_t left = m.width - c;
            const vec change = vec_sub(load_some(own + c, left), load_some(base + c, left));
            const vec merged = vec_add(load_some(shared + c, left), change);
            store_some(shared + c, merged, left);
            store_some(own + c, merged, left);
            store_some(base + c, merged, left);
        }
    }
}
