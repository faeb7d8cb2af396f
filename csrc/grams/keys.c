#include "grams/keys.h"

#include "compiler.h"
#include "text/unicode.h"

/* The kernel reads past the end of a text, though it keeps nothing from there. */
#define OVERRUN (16 + FM_LONGEST_GRAM)

enum { GAP, LETTER, SYMBOL, ATTACHED };

static inline unsigned role_of(uint32_t code, unsigned flags) {
    static const uint8_t by_flags[8] = {[0] = SYMBOL, [FM_SPACE] = GAP, [FM_WORD] = LETTER, [FM_MARK] = ATTACHED};
    /* The zero-width space, the two joiners, and the byte order mark. */
    if (!FM_LIKELY(code - 0x200B > 2 && code != 0xFEFF)) return code == 0x200C || code == 0x200D ? ATTACHED : GAP;
    return by_flags[flags & (FM_SPACE | FM_WORD | FM_MARK)];
}

typedef struct {
    uint8_t role, begins_word, is_kept, unused;
} step;

/* What a character does, by the role before it and its own. An attached one takes on that role. */
static const step steps[3][4] = {
    [GAP] = {{GAP, 0, 0, 0}, {LETTER, 1, 1, 0}, {SYMBOL, 1, 1, 0}, {SYMBOL, 1, 1, 0}},
    [LETTER] = {{GAP, 0, 1, 0}, {LETTER, 0, 1, 0}, {SYMBOL, 1, 1, 0}, {LETTER, 0, 1, 0}},
    [SYMBOL] = {{GAP, 0, 1, 0}, {LETTER, 1, 1, 0}, {SYMBOL, 1, 1, 0}, {SYMBOL, 0, 1, 0}},
};

/* Writes the codes, lowering each character by itself if `lower`. Returns whether that is all that
 * the text needs, or -1 when out of memory. */
FM_INLINE int write_codes(fm_gram_reader *reader, const uint8_t *text, size_t size, int lower, int verbatim) {
    uint32_t *codes = fm_reserve(&reader->codes, (size + 2 + OVERRUN) * sizeof *codes);
    if (!codes) return -1;
    size_t count = 1;
    unsigned before = GAP;
    codes[0] = FM_GAP;
    /* No branch on the kind of character, since where a word ends cannot be predicted. */
    for (size_t at = 0; at < size;) {
        const uint32_t code = text[at] < 0x80 ? text[at++] : fm_decode(text, size, &at);
        const fm_char_kind kind = *fm_kind(code);
        /* Capital sigma and dotted I are the two whose lower case is not one fixed character. */
        if (lower && (kind.flags & FM_COMPOSING || code == 0x3A3 || code == 0x130)) return 0;
        if (verbatim && code == '\r') continue;
        const unsigned role = verbatim && code == '\n' ? SYMBOL : role_of(code, kind.flags);
        const step next = steps[before][role];
        const uint32_t written = role == GAP ? FM_GAP : code + (lower ? (uint32_t)kind.to_lower : 0);
        codes[count] = written | (uint32_t)next.begins_word << 31;
        count += next.is_kept;
        before = next.role;
    }
    for (size_t k = 0; k <= OVERRUN; k++) codes[count + k] = FM_GAP;
    reader->n_codes = count + (before != GAP);
    return 1;
}

static int read_verbatim(fm_gram_reader *reader, const uint8_t *text, size_t size) {
    /* Files and their readers differ in the line ends that they leave around a text. */
    while (size && text[size - 1] <= ' ') size--;
    while (size && *text <= ' ') text++, size--;
    reader->tokenizer.lower = 0, reader->tokenizer.compose = 1;
    return fm_normalize(&reader->tokenizer, &text, &size) ? -1 : write_codes(reader, text, size, 0, 1);
}

int fm_read_text(fm_gram_reader *reader, const uint8_t *text, size_t size, int verbatim) {
    int done = verbatim ? read_verbatim(reader, text, size) : write_codes(reader, text, size, 1, 0);
    if (!done) {
        reader->tokenizer.lower = reader->tokenizer.compose = 1;
        done = fm_normalize(&reader->tokenizer, &text, &size) ? -1 : write_codes(reader, text, size, 0, 0);
    }
    return done < 0 ? -1 : 0;
}

/* Hashes the word at or after *at, and moves past it. There must be one. */
static inline uint32_t next_word(const uint32_t *codes, size_t *at) {
    size_t i = *at + (codes[*at] == FM_GAP);
    uint32_t hash = fm_extend_hash(FM_GRAM_SEED, codes[i] & ~FM_BEGINS_WORD);
    for (i++; codes[i] != FM_GAP && !(codes[i] & FM_BEGINS_WORD); i++) hash = fm_extend_hash(hash, codes[i]);
    *at = i;
    return hash;
}

static inline uint32_t followed_by(uint32_t words, uint32_t word) {
    return fm_extend_hash(fm_extend_hash(words, FM_GAP), word);
}

static int word_keys(const uint32_t *codes, size_t count, fm_gram_lengths lengths, fm_key_filter filter,
                     fm_key_sink sink, void *context) {
    uint32_t ending[FM_LONGEST_GRAM]; /* ending[n - 1]: the n-gram that ends with the latest word */
    uint32_t keys[FM_KEYS_AT_ONCE];
    size_t kept = 0, longest = 0;
    for (size_t at = 0; at < count;) {
        const uint32_t word = next_word(codes, &at);
        longest = FM_MIN(longest + 1, lengths.longest);
        for (size_t n = longest; n > 1; n--) ending[n - 1] = followed_by(ending[n - 2], word);
        ending[0] = word;
        for (size_t n = lengths.shortest; n <= longest; n++) {
            keys[kept] = fm_word_key(ending[n - 1], n);
            kept += fm_passes(filter, keys[kept]);
        }
        if (kept + FM_LONGEST_GRAM > FM_KEYS_AT_ONCE) {
            if (sink(context, keys, kept)) return -1;
            kept = 0;
        }
    }
    return sink(context, keys, kept);
}

int fm_gram_keys(const fm_gram_reader *reader, fm_gram_kind kind, fm_gram_lengths lengths,
                 fm_key_filter filter, fm_key_sink sink, void *context) {
    const uint32_t *codes = reader->codes.data;
    const size_t count = reader->n_codes - 1; /* nothing begins at the last space */
    if (!lengths.longest) return 0;
    if (kind == FM_WORDS) return word_keys(codes, count, lengths, filter, sink, context);
    uint32_t keys[FM_KEYS_AT_ONCE];
    for (size_t at = 0; at < count; at += FM_PLACES_AT_ONCE) {
        const size_t places = FM_MIN(FM_PLACES_AT_ONCE, count - at);
        if (sink(context, keys, reader->kernels->character_keys(keys, codes + at, places, lengths, filter)))
            return -1;
    }
    return 0;
}

uint32_t fm_whole_key(const fm_gram_reader *reader, fm_gram_kind kind) {
    const uint32_t *codes = reader->codes.data;
    const size_t count = reader->n_codes - 1;
    uint32_t hash = FM_GRAM_SEED;
    if (kind == FM_CHARACTERS || !count) {
        for (size_t at = 1; at < count; at++) hash = fm_extend_hash(hash, codes[at] & ~FM_BEGINS_WORD);
        return fm_character_key(hash);
    }
    size_t at = 0, n = 1;
    for (hash = next_word(codes, &at); at < count; n++) hash = followed_by(hash, next_word(codes, &at));
    return fm_word_key(hash, n);
}

void fm_gram_reader_free(fm_gram_reader *reader) {
    fm_tokenizer_free(&reader->tokenizer);
    fm_release(&reader->codes);
}
