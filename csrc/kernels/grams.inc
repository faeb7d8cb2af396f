/* All n-grams of one length are hashed side by side, from those that are one shorter. The loops are
 * plain integer arithmetic over whole vectors, which compilers vectorise for each target. */
static size_t character_keys(uint32_t *restrict keys, const uint32_t *restrict codes, size_t count,
                             fm_gram_lengths lengths, fm_key_filter filter) {
    uint32_t hashes[FM_PLACES_AT_ONCE], within_run[FM_PLACES_AT_ONCE];
    uint32_t found[FM_PLACES_AT_ONCE];
    uint8_t wanted[FM_PLACES_AT_ONCE];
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
            wanted[i] = (uint8_t)(within_run[i] & counts & fm_passes(filter, found[i]));
            within_run[i] &= is_first | (ends_run ^ 1);
        }
        kept += fm_compact(keys + kept, found, wanted, padded);
    }
    return kept;
}

/* Words are hashed in blocks of this many codes, which stay in the cache. */
#define CODES_AT_ONCE 512
/* Each step of a hash waits for the one before, so this many parts of a block are hashed side by side. */
#define PARTS 4

/* Where a word ends cannot be predicted. So every code gets a hash, and those at the ends are kept. */
static size_t word_hashes(uint32_t *restrict hashes, const uint32_t *restrict codes, size_t count) {
    uint32_t goes_on[CODES_AT_ONCE], so_far[CODES_AT_ONCE], carried = 0;
    uint8_t ends_word[CODES_AT_ONCE];
    size_t kept = 0;
    for (size_t at = 0; at < count; at += CODES_AT_ONCE) {
        const uint32_t *block = codes + at;
        const size_t size = FM_MIN(CODES_AT_ONCE, count - at), part = (size + PARTS - 1) / PARTS;
        for (size_t i = 0; i < (size + 15) / 16 * 16; i++) {
            /* A word's first code brings the seed with it, and masks the hash before it out. */
            goes_on[i] = (block[i] >> 31) - 1;
            so_far[i] = block[i] ^ (~goes_on[i] & (FM_GRAM_SEED ^ FM_BEGINS_WORD));
            ends_word[i] = (uint8_t)((block[i] != FM_GAP) & ((block[i + 1] == FM_GAP) | block[i + 1] >> 31));
        }
        uint32_t running[PARTS] = {carried};
        for (size_t i = 0; i < part; i++)
            FM_UNROLL for (size_t k = 0; k < PARTS; k++) {
                const size_t own = k * part + i;
                so_far[own] = running[k] = fm_extend_hash(running[k] & goes_on[own], so_far[own]);
            }
        /* A part that began inside a word has that word wrong. */
        for (size_t start = part; start < size; start += part)
            for (size_t i = start; i < FM_MIN(start + part, size) && goes_on[i]; i++)
                so_far[i] = fm_extend_hash(so_far[i - 1], block[i]);
        carried = so_far[size - 1];
        kept += fm_compact(hashes + kept, so_far, ends_word, size);
    }
    return kept;
}

static size_t word_keys(uint32_t *restrict keys, const uint32_t *restrict words, size_t count,
                        fm_gram_lengths lengths, fm_key_filter filter) {
    uint32_t hashes[FM_PLACES_AT_ONCE], found[FM_PLACES_AT_ONCE];
    uint8_t wanted[FM_PLACES_AT_ONCE];
    const size_t padded = (FM_MIN(count, FM_PLACES_AT_ONCE) + 15) / 16 * 16;
    size_t kept = 0;
    for (size_t n = 1; n <= FM_MIN(lengths.longest, count); n++) {
        for (size_t i = 0; i < padded; i++) {
            hashes[i] = n == 1 ? words[i] : fm_followed_by(hashes[i], words[i + n - 1]);
            found[i] = fm_word_key(hashes[i], n);
            wanted[i] = (uint8_t)fm_passes(filter, found[i]);
        }
        if (n >= lengths.shortest)
            kept += fm_compact(keys + kept, found, wanted, FM_MIN(count - n + 1, FM_PLACES_AT_ONCE));
    }
    return kept;
}

#undef CODES_AT_ONCE
#undef PARTS
