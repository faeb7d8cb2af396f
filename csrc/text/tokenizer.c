#include "text/tokenizer.h"

#include <string.h>

#include "compiler.h"
#include "text/unicode.h"

/* ASCII text is classified this many bytes at a time, a bit for each. */
#define STRETCH 64

typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef uint64_t halves __attribute__((vector_size(16)));

/* Sets a bit of `inside` for each byte that belongs to a token. Returns whether all are ASCII. */
FM_INLINE int classify(uint64_t *inside, const uint8_t *text, fm_split_rule rule) {
    halves any = {0, 0};
    *inside = 0;
    FM_UNROLL for (int k = 0; k < STRETCH; k += 16) {
        bytes16 c;
        memcpy(&c, text + k, 16);
        any |= (halves)c;
        const halves yes = (halves)(rule == FM_SPLIT_SPACES ? (c - 9 > 4) & (c - 28 > 4)
                                                            : ((c | 32) - 'a' < 26) | (c - '0' < 10) | (c == '_'));
        /* The product gathers one bit of each byte in the top byte. */
        FM_UNROLL for (int h = 0; h < 2; h++)
            *inside |= (yes[h] & 0x8040201008040201u) * 0x0101010101010101u >> 56 << (k + 8 * h);
    }
    return !((any[0] | any[1]) & 0x8080808080808080u);
}

static int word_goes_on(const uint8_t *text, size_t size, size_t at) {
    if (at >= size) return 0;
    const uint32_t code = text[at] < 0x80 ? text[at] : fm_decode(text, size, &at);
    return (fm_kind(code)->flags & (FM_WORD | FM_MARK)) != 0;
}

/* `edges` has room for size + 1 entries. Returns the number of tokens. */
static size_t split(uint32_t *edges, fm_split_rule rule, const uint8_t *text, size_t size) {
    size_t count = 0;
    unsigned was_inside = 0;
    for (size_t at = 0; at < size;) {
        const size_t n = FM_MIN(STRETCH, size - at), end = at + n;
        uint8_t padded[STRETCH];
        uint64_t bits;
        if (classify(&bits, n == STRETCH ? text + at : memcpy(memset(padded, 0, STRETCH), text + at, n), rule)) {
            uint64_t changes = (bits ^ (bits << 1 | was_inside)) & UINT64_MAX >> (STRETCH - n);
            for (; changes; changes &= changes - 1) edges[count++] = (uint32_t)at + __builtin_ctzll(changes);
            was_inside = bits >> (n - 1) & 1;
            at = end;
        }
        for (const size_t start = at; at < end;) {
            /* Written always and kept only at an edge: a branch there would be mispredicted. */
            edges[count] = (uint32_t)at;
            unsigned inside;
            if (text[at] < 0x80) {
                inside = bits >> (at++ - start) & 1;
            } else {
                const uint32_t code = fm_decode(text, size, &at);
                const unsigned flags = fm_kind(code)->flags;
                if (rule == FM_SPLIT_SPACES) inside = !(flags & FM_SPACE);
                else if (rule == FM_SPLIT_JOINED && (code == 0x200C || code == 0x200D))
                    inside = was_inside && word_goes_on(text, size, at);
                else inside = flags & FM_WORD || (rule != FM_SPLIT_REGEX && was_inside && flags & FM_MARK);
            }
            count += inside ^ was_inside;
            was_inside = inside;
        }
    }
    edges[count] = (uint32_t)size;
    return (count + 1) / 2;
}

/* Lowers A to Z. Returns whether the text is ASCII, and so needs nothing more. */
static int lower_ascii(uint8_t *restrict out, const uint8_t *restrict text, size_t size) {
    uint8_t any = 0;
    for (size_t at = 0; at < size; at++) {
        any |= text[at];
        out[at] = (uint8_t)(text[at] + ((uint8_t)(text[at] - 'A') < 26 ? 32 : 0));
    }
    return any < 0x80;
}

int fm_normalize(fm_tokenizer *tokenizer, const uint8_t **text, size_t *size) {
    if (*size > FM_MAX_TEXT_BYTES) return -1;
    if (tokenizer->lower) {
        uint8_t *out = fm_reserve(&tokenizer->lowered, *size * FM_MAX_GROWTH);
        if (!out) return -1;
        const int ascii = lower_ascii(out, *text, *size);
        if (!ascii) *size = fm_lower(out, *text, *size);
        *text = out;
        if (ascii) return 0;
    }
    if (tokenizer->accents != FM_KEEP_ACCENTS) {
        uint8_t *out = fm_reserve(&tokenizer->normalized, *size * FM_MAX_STRIP_GROWTH);
        if (!out) return -1;
        *size = fm_strip_accents(out, *text, *size, tokenizer->accents == FM_STRIP_TO_ASCII);
        *text = out;
    } else if (tokenizer->compose && fm_may_compose(*text, *size)) {
        uint8_t *out = fm_reserve(&tokenizer->normalized, *size * FM_MAX_GROWTH);
        if (!out) return -1;
        *size = fm_compose(out, *text, *size);
        *text = out;
    }
    return *size < UINT32_MAX / 2 ? 0 : -1;
}

int fm_tokenize(fm_tokens *tokens, fm_tokenizer *tokenizer, const uint8_t *text, size_t size) {
    if (fm_normalize(tokenizer, &text, &size)) return -1;
    uint32_t *edges = fm_reserve(&tokenizer->edges, (size + 1) * sizeof(uint32_t));
    if (!edges) return -1;
    *tokens = (fm_tokens){text, size, edges, split(edges, tokenizer->rule, text, size)};
    return 0;
}

void fm_tokenizer_free(fm_tokenizer *tokenizer) {
    fm_release(&tokenizer->lowered);
    fm_release(&tokenizer->normalized);
    fm_release(&tokenizer->edges);
}
