/* Turns a document into its terms: word or character n-grams, as scikit-learn forms them. */
#ifndef FM_ANALYZER_H
#define FM_ANALYZER_H

#include "text/words.h"

typedef enum { FM_WORD_GRAMS, FM_CHAR_GRAMS, FM_CHAR_GRAMS_IN_WORDS } fm_grams;

/* Receives some of a document's terms. Returns 0, or -1 to stop. */
typedef int (*fm_term_sink)(void *context, const fm_tokens *terms);

#define FM_TERMS_AT_ONCE 256

/* Zero the buffers to begin with. One thread uses an analyzer at a time. */
typedef struct {
    fm_grams grams;
    size_t min_n, max_n;
    const fm_words *stop_words; /* or NULL */
    fm_tokenizer tokenizer;
    fm_buffer joined, bounds, ids;
} fm_analyzer;

/* Both functions return 0, or -1 when out of memory. */
int fm_analyze_text(fm_analyzer *analyzer, const uint8_t *text, size_t size, fm_term_sink sink,
                    void *context);

/* Word n-grams of tokens that were split elsewhere. Overwrites their edges. */
int fm_analyze_tokens(fm_analyzer *analyzer, fm_tokens tokens, fm_term_sink sink, void *context);

/* Drops the tokens of one character. */
void fm_drop_short_tokens(fm_tokens *tokens);

void fm_analyzer_free(fm_analyzer *analyzer);

#endif
