/* The forward pass of a quantised table; network.h gives its layout. */

/* The widest rows that get a loop of their own. */
#define NARROW 32

FM_INLINE void add_vector(float *out, const uint8_t *codes, int shift, int mask, float factor) {
    vec_store(out, vec_fma(vec_set(factor), vec_from_bytes(codes, shift, mask), vec_load(out)));
}

/* out += value * scale * code. Returns value * scale. */
FM_INLINE float add_codes(float *restrict out, const uint8_t *restrict row, float value, size_t width, int bits) {
    const uint32_t scale_bits = (uint32_t)row[0] << 16 | (uint32_t)row[1] << 24;
    const uint8_t *codes = row + FM_SCALE_BYTES;
    const size_t half = (width + 1) / 2;
    float factor;
    memcpy(&factor, &scale_bits, sizeof factor);
    factor *= value;
    const size_t low = bits == 8 ? width : half;
    const int mask = bits == 8 ? 255 : 15;
    size_t c = 0;
    for (; c + VEC_WIDTH <= low; c += VEC_WIDTH) add_vector(out + c, codes + c, 0, mask, factor);
    for (; c < low; c++) out[c] += factor * (float)(codes[c] & mask);
    for (c = 0; low + c + VEC_WIDTH <= width; c += VEC_WIDTH) add_vector(out + low + c, codes + c, 4, 15, factor);
    for (; low + c < width; c++) out[low + c] += factor * (float)(codes[c] >> 4);
    return factor;
}

FM_INLINE void add_coded_rows(float *restrict out, const fm_lookup *lookup, const uint32_t *start, uint32_t total,
                              size_t width, int bits) {
    const size_t size = FM_SCALE_BYTES + (width * (size_t)bits + 7) / 8;
    const uint8_t *codes = lookup->codes;
    const uint32_t *ids = lookup->ids;
    /* A narrow row takes less time, so more of them pass before memory answers. */
    const uint32_t ahead = width <= NARROW ? 32 : 12;
    float factors = 0;
    for (uint32_t p = start[0], end = start[1]; p < end; p++) {
        const uint8_t *later = codes + ids[FM_MIN(p + ahead, total - 1)] * size;
        for (size_t at = 0; at < size; at += 64) FM_PREFETCH(later + at);
        FM_PREFETCH(later + size - 1);
        factors += add_codes(out, codes + ids[p] * size, lookup->values[p], width, bits);
    }
    const float middle = (float)((1 << bits) - 1) / 2;
    for (size_t c = 0; c < width; c++) out[c] -= middle * factors;
}

/* For a constant width. The sums are a local array, so they stay in registers. */
FM_INLINE void add_narrow_rows(float *out, const fm_lookup *lookup, const uint32_t *start, uint32_t total,
                               size_t width) {
    float sums[NARROW];
    memcpy(sums, out, width * sizeof *sums);
    add_coded_rows(sums, lookup, start, total, width, 8);
    memcpy(out, sums, width * sizeof *sums);
}

static void quantised_forward(const fm_lookup *lookup, const fm_layer *layer, size_t rows) {
    const size_t width = lookup->width;
    const int bits = lookup->bits;
    const uint32_t *start = lookup->starts, total = start[rows * lookup->slots];
    for (size_t i = 0; i < rows; i++)
        for (size_t slot = 0; slot < lookup->slots; slot++, start++) {
            float *out = layer->normed + i * layer->stride + lookup->offset + slot * width;
            if (width == 1 && bits == 8) add_narrow_rows(out, lookup, start, total, 1);
            else if (width == 16 && bits == 8) add_narrow_rows(out, lookup, start, total, 16);
            else if (width == NARROW && bits == 8) add_narrow_rows(out, lookup, start, total, NARROW);
            else add_coded_rows(out, lookup, start, total, width, bits);
        }
}

#undef NARROW
