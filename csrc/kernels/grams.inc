/* All n-grams of one length are hashed side by side, from those that are one shorter. The loops are
 * plain integer arithmetic over whole vectors, which compilers vectorise for each target. */
static size_t character_keys(uint32_t *restrict keys, const uint32_t *restrict codes, size_t count,
                             fm_gram_lengths lengths, fm_key_filter filter) {
    uint32_t hashes[FM_PLACES_AT_ONCE], within_run[FM_PLACES_AT_ONCE];
    uint32_t found[FM_PLACES_AT_ONCE], wanted[FM_PLACES_AT_ONCE];
    const uint32_t padded = (uint32_t)(count + 15) / 16 * 16;
    size_t kept = 0;
    for (uint32_t i = 0; i < padded; i++) hashes[i] = FM_GRAM_SEED, within_run[i] = i < (uint32_t)count;
    for (size_t n = 1; n <= lengths.longest; n++) {
        const uint32_t *last = codes + n - 1, is_first = n == 1, long_enough = n >= lengths.shortest;
        for (uint32_t i = 0; i < padded; i++) {
            const uint32_t ends_run = last[i] == FM_GAP;
            /* A run too short for any n-gram counts whole. A gap alone does not count. */
            const uint32_t counts = (long_enough | (ends_run & (codes[i] == FM_GAP))) & ~(is_first & ends_run);
            hashes[i] = fm_extend_hash(hashes[i], last[i] & ~FM_BEGINS_WORD);
            found[i] = fm_character_key(hashes[i]);
            wanted[i] = within_run[i] & counts & fm_passes(filter, found[i]);
            within_run[i] &= is_first | (ends_run ^ 1);
        }
        for (uint32_t i = 0; i < padded; i += 8)
            FM_UNROLL for (uint32_t k = 0; k < 8; k++) {
                keys[kept] = found[i + k];
                kept += wanted[i + k];
            }
    }
    return kept;
}
