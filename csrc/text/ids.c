#include "text/ids.h"

#include <string.h>

int fm_encode_tokens(fm_ids *ids, fm_words *words, const fm_tokens *tokens, int ends_sentence) {
    uint32_t *out = fm_reserve(&ids->buffer, (ids->count + tokens->count + 1) * sizeof(uint32_t));
    if (!out || fm_words_add(out + ids->count, words, tokens)) return -1;
    ids->count += tokens->count;
    if (ends_sentence && (ids->count == 0 || out[ids->count - 1] != FM_SENTENCE_END))
        out[ids->count++] = FM_SENTENCE_END;
    return 0;
}

int fm_encode_lines(fm_ids *ids, fm_words *words, fm_tokenizer *tokenizer, const uint8_t *text,
                    size_t size) {
    for (size_t at = 0; at < size;) {
        const uint8_t *line_end = memchr(text + at, '\n', size - at);
        const size_t length = line_end ? (size_t)(line_end - text) - at : size - at;
        fm_tokens tokens;
        if (fm_tokenize(&tokens, tokenizer, text + at, length) ||
            fm_encode_tokens(ids, words, &tokens, line_end != NULL))
            return -1;
        at += length + 1;
    }
    return 0;
}

int fm_encode_integers(fm_ids *ids, fm_words *words, const int64_t *values, size_t count,
                       int ends_sentence) {
    enum { AT_ONCE = 256, SPACING = 16 };
    uint8_t text[AT_ONCE * SPACING];
    uint32_t edges[2 * AT_ONCE];
    do {
        const uint32_t n = count < AT_ONCE ? (uint32_t)count : AT_ONCE;
        for (uint32_t i = 0; i < n; i++) {
            fm_integer_word(memset(text + i * SPACING, 0, SPACING), values[i]);
            edges[2 * i] = i * SPACING;
            edges[2 * i + 1] = i * SPACING + FM_INTEGER_BYTES;
        }
        const fm_tokens tokens = {text, n * SPACING, edges, n};
        values += n;
        count -= n;
        if (fm_encode_tokens(ids, words, &tokens, ends_sentence && !count)) return -1;
    } while (count);
    return 0;
}
