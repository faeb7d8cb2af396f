#include "text/pairs.h"

#include <string.h>

#include "compiler.h"
#include "text/ids.h"

#define NONE UINT32_MAX
#define SHORT_WORD 16

int fm_count_pairs(fm_words *pairs, const fm_pair_rule *rule, const uint32_t *ids, size_t count) {
    /* The words are written out once with their delimiters, and pairs are overlapping parts of that. */
    fm_buffer buffer = {0};
    uint32_t *edges = malloc((3 * count + 1) * sizeof(uint32_t)), size = 0, start = NONE;
    size_t n = 0, i = 0;
    for (; edges && i < count; i++) {
        size_t length = SIZE_MAX;
        const uint8_t *word = ids[i] == FM_SENTENCE_END ? NULL : fm_word(rule->words, ids[i], &length);
        if (length > FM_MAX_PHRASE_BYTES) {
            start = NONE;
            continue;
        }
        uint8_t *text = fm_reserve(&buffer, size + 2 * FM_MAX_PHRASE_BYTES + SHORT_WORD);
        if (!text) break;
        if (FM_LIKELY(length <= SHORT_WORD && fm_words_bytes_from(rule->words, ids[i]) >= SHORT_WORD))
            memcpy(text + size, word, SHORT_WORD);
        else if (length) memcpy(text + size, word, length);
        const uint32_t end = size + (uint32_t)length;
        if (!rule->is_connector[ids[i]]) {
            edges[2 * n] = start;
            edges[2 * n + 1] = end;
            n += start != NONE && end - start <= FM_MAX_PHRASE_BYTES;
            start = size;
        }
        for (size_t k = 0; k < rule->delimiter_size; k++) text[end + k] = rule->delimiter[k];
        size = end + (uint32_t)rule->delimiter_size;
    }
    const fm_tokens tokens = {buffer.data, size, edges, n};
    const int failed = !edges || i < count || fm_words_add(edges + 2 * count, pairs, &tokens);
    fm_release(&buffer);
    free(edges);
    return -failed;
}
