#include "grams/keys.h"

#include <string.h>

#include "compiler.h"
#include "text/unicode.h"

/* Plain text is read this many bytes at a time. */
#define STRETCH 16

typedef uint8_t bytes __attribute__((vector_size(STRETCH)));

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

static inline bytes are_letters(bytes c) { return (bytes)(((c | 32) - 'a' < 26) | (c - '0' < 10) | (c == '_')); }

static inline bytes are_gaps(bytes c) { return (bytes)((c - 9 < 5) | (c - 28 < 5)); }

/* Does what `steps` says for a stretch of bytes, if they and the one before are plain: ASCII, of which
 * none is to be dropped. Returns the role of the last, or -1 if they are not plain. */
FM_INLINE int write_plain_codes(uint32_t *codes, const uint8_t *text, int lower, int verbatim) {
    bytes own, before;
    memcpy(&own, text, STRETCH);
    memcpy(&before, text - 1, STRETCH);
    const bytes gaps = are_gaps(own);
    bytes unusual = own | before | (gaps & are_gaps(before));
    if (verbatim) unusual |= (bytes)((own < ' ') | (before < ' '));
    uint64_t halves[2];
    memcpy(halves, &unusual, sizeof halves);
    if ((halves[0] | halves[1]) & 0x8080808080808080u) return -1;

    const bytes letters = are_letters(own), begins_word = ~(gaps | (letters & are_letters(before)));
    if (lower) own |= (bytes)(own - 'A' < 26) & 32;
    own = (own & ~gaps) | (gaps & (uint8_t)FM_GAP) | (begins_word & 0x80);
    int8_t marked[STRETCH]; /* signed, so that widening carries the mark to the top bit */
    memcpy(marked, &own, STRETCH);
#pragma GCC unroll 1
    for (size_t k = 0; k < STRETCH; k++) codes[k] = (uint32_t)marked[k] & (FM_BEGINS_WORD | 0x7F);
    return gaps[STRETCH - 1] ? GAP : letters[STRETCH - 1] ? LETTER : SYMBOL;
}

/* Writes the codes, lowering each character by itself if `lower`. Returns whether that is all that
 * the text needs, or -1 when out of memory. */
FM_INLINE int write_codes(fm_gram_reader *reader, const uint8_t *text, size_t size, int lower, int verbatim) {
    uint32_t *codes = fm_reserve(&reader->codes, (size + 2 + FM_GRAM_OVERRUN) * sizeof *codes);
    if (!codes) return -1;
    size_t count = 1;
    unsigned before = GAP;
    codes[0] = FM_GAP;
    for (size_t at = 0; at < size;) {
        const int fits = at && at + STRETCH <= size;
        const int last = fits ? write_plain_codes(codes + count, text + at, lower, verbatim) : -1;
        if (last >= 0) {
            at += STRETCH, count += STRETCH, before = (unsigned)last;
            continue;
        }
        /* No branch on the kind of character, since where a word ends cannot be predicted. */
        for (const size_t end = FM_MIN(at ? at + STRETCH : 1, size); at < end;) {
            const uint32_t code = text[at] < 0x80 ? text[at++] : fm_decode(text, size, &at);
            const fm_char_kind kind = *fm_kind(code);
            /* Capital sigma and dotted I are the two whose lower case is not one fixed character. */
            if (lower && (kind.flags & FM_COMPOSING || code == 0x3A3 || code == 0x130)) return 0;
            if (verbatim && code == '\r') continue;
            const unsigned role = verbatim && code == '\n' ? SYMBOL : role_of(code, kind.flags);
            const step next = steps[before][role];
            /* This one is seldom taken, and the next store need not wait to learn its place. */
            if (!FM_LIKELY(next.is_kept)) continue;
            const uint32_t written = role == GAP ? FM_GAP : code + (lower ? (uint32_t)kind.to_lower : 0);
            codes[count++] = written | (uint32_t)next.begins_word << 31;
            before = next.role;
        }
    }
    for (size_t k = 0; k <= FM_GRAM_OVERRUN; k++) codes[count + k] = FM_GAP;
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

/* Returns the hash of each word, and writes how many there are. Returns NULL when out of memory. */
static const uint32_t *hash_words(size_t *count, fm_gram_reader *reader) {
    uint32_t *words = fm_reserve(&reader->words, (reader->n_codes + FM_GRAM_OVERRUN) * sizeof *words);
    if (!words) return NULL;
    *count = reader->kernels->grams.word_hashes(words, reader->codes.data, reader->n_codes - 1);
    memset(words + *count, 0, FM_GRAM_OVERRUN * sizeof *words);
    return words;
}

int fm_gram_keys(fm_gram_reader *reader, fm_gram_kind kind, fm_gram_lengths lengths, fm_key_filter filter,
                 fm_key_sink sink, void *context) {
    if (!lengths.longest) return 0;
    const fm_gram_kernels *kernels = &reader->kernels->grams;
    size_t count = reader->n_codes - 1; /* nothing begins at the last space */
    const uint32_t *parts = kind == FM_WORDS ? hash_words(&count, reader) : reader->codes.data;
    if (!parts) return -1;
    /* The sink waits for memory at the start of each call, so it gets as many keys as there is room for. */
    uint32_t keys[FM_KEYS_AT_ONCE];
    size_t kept = 0;
    for (size_t at = 0; at < count; at += FM_PLACES_AT_ONCE) {
        if (kept + lengths.longest * FM_PLACES_AT_ONCE > FM_KEYS_AT_ONCE) {
            if (sink(context, keys, kept)) return -1;
            kept = 0;
        }
        const size_t left = count - at, places = FM_MIN(FM_PLACES_AT_ONCE, left);
        kept += kind == FM_WORDS ? kernels->word_keys(keys + kept, parts + at, left, lengths, filter)
                                 : kernels->character_keys(keys + kept, parts + at, places, lengths, filter);
    }
    return sink(context, keys, kept);
}

int fm_whole_key(uint32_t *key, fm_gram_reader *reader, fm_gram_kind kind) {
    size_t count = reader->n_codes - 1;
    if (kind == FM_CHARACTERS || !count) {
        const uint32_t *codes = reader->codes.data;
        uint32_t hash = FM_GRAM_SEED;
        for (size_t at = 1; at < count; at++) hash = fm_extend_hash(hash, codes[at] & ~FM_BEGINS_WORD);
        *key = fm_character_key(hash);
        return 0;
    }
    const uint32_t *words = hash_words(&count, reader);
    if (!words) return -1;
    uint32_t hash = words[0];
    for (size_t at = 1; at < count; at++) hash = fm_followed_by(hash, words[at]);
    *key = fm_word_key(hash, count);
    return 0;
}

void fm_gram_reader_free(fm_gram_reader *reader) {
    fm_tokenizer_free(&reader->tokenizer);
    fm_release(&reader->codes);
    fm_release(&reader->words);
}
