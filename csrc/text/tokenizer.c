#include "text/tokenizer.h"

#include "compiler.h"
#include "text/unicode.h"

/* Whether each ASCII byte belongs to a token. */
static const char not_space[] = "11111111100000111111111111110000"
                                "01111111111111111111111111111111"
                                "11111111111111111111111111111111"
                                "11111111111111111111111111111111";
static const char in_word[] = "00000000000000000000000000000000"
                              "00000000000000001111111111000000"
                              "01111111111111111111111111100001"
                              "01111111111111111111111111100000";

/* `edges` has room for size + 1 entries. Returns the number of tokens. */
static size_t split(uint32_t *edges, fm_split_rule rule, const uint8_t *text, size_t size) {
    const char *table = rule == FM_SPLIT_SPACES ? not_space : in_word;
    size_t count = 0;
    unsigned was_inside = 0;
    for (size_t at = 0; at < size;) {
        /* Written always and kept only at an edge: a branch there would be mispredicted. */
        edges[count] = (uint32_t)at;
        unsigned inside;
        if (FM_LIKELY(text[at] < 0x80)) {
            inside = table[text[at++]] & 1;
        } else {
            const unsigned flags = fm_kind(fm_decode(text, size, &at))->flags;
            if (rule == FM_SPLIT_SPACES) inside = !(flags & FM_SPACE);
            else inside = flags & FM_WORD || (rule == FM_SPLIT_WORDS && was_inside && flags & FM_MARK);
        }
        count += inside ^ was_inside;
        was_inside = inside;
    }
    edges[count] = (uint32_t)size;
    return (count + 1) / 2;
}

int fm_normalize(fm_tokenizer *tokenizer, const uint8_t **text, size_t *size) {
    if (*size > FM_MAX_TEXT_BYTES) return -1;
    if (tokenizer->lower) {
        uint8_t *out = fm_reserve(&tokenizer->lowered, *size * FM_MAX_GROWTH);
        if (!out) return -1;
        *size = fm_lower(out, *text, *size);
        *text = out;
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
