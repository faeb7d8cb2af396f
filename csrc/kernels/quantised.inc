/* The forward pass of a quantised table; network.h gives its layout. The loops are plain, so that
 * compilers vectorise them for each target. */

/* out += value * scale * code. Returns value * scale. */
FM_INLINE float add_codes(float *restrict out, const uint8_t *restrict row, float value, size_t width, int bits) {
    const uint32_t scale_bits = (uint32_t)row[0] << 16 | (uint32_t)row[1] << 24;
    const uint8_t *codes = row + FM_SCALE_BYTES;
    const size_t half = (width + 1) / 2;
    float factor;
    memcpy(&factor, &scale_bits, sizeof factor);
    factor *= value;
    if (bits == 8) {
        for (size_t c = 0; c < width; c++) out[c] += factor * (float)codes[c];
    } else {
        for (size_t c = 0; c < half; c++) out[c] += factor * (float)(codes[c] & 15);
        for (size_t c = 0; c < width - half; c++) out[half + c] += factor * (float)(codes[c] >> 4);
    }
    return factor;
}

static void quantised_forward(const fm_lookup *lookup, const fm_layer *layer, size_t rows) {
    const size_t width = lookup->width, size = FM_SCALE_BYTES + (width * (size_t)lookup->bits + 7) / 8;
    const uint32_t *start = lookup->starts, total = start[rows * lookup->slots];
    const float middle = (float)((1 << lookup->bits) - 1) / 2;
    for (size_t i = 0; i < rows; i++)
        for (size_t slot = 0; slot < lookup->slots; slot++, start++) {
            float *out = layer->normed + i * layer->stride + lookup->offset + slot * width, factors = 0;
            for (uint32_t p = start[0]; p < start[1]; p++) {
                const uint8_t *row = lookup->codes + lookup->ids[p] * size;
                FM_PREFETCH(lookup->codes + lookup->ids[FM_MIN(p + 8, total - 1)] * size);
                /* The usual width gets loops of a known length, which are single instructions. */
                if (width == 32 && lookup->bits == 4) factors += add_codes(out, row, lookup->values[p], 32, 4);
                else factors += add_codes(out, row, lookup->values[p], width, lookup->bits);
            }
            for (size_t c = 0; c < width; c++) out[c] -= middle * factors;
        }
}
