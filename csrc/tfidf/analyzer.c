/* Every kind of n-gram is a span of one prepared text, so no term is ever copied to be counted. */
#include "tfidf/analyzer.h"

#include <string.h>

#include "compiler.h"
#include "text/unicode.h"

/* Gathers spans, and passes them on a few hundred at a time. */
typedef struct {
    fm_tokens terms;
    fm_term_sink sink;
    void *context;
    int failed;
    uint32_t edges[2 * FM_TERMS_AT_ONCE];
} emitter;

static void start(emitter *e, const uint8_t *text, size_t size, fm_term_sink sink, void *context) {
    e->terms = (fm_tokens){text, size, e->edges, 0};
    e->sink = sink;
    e->context = context;
    e->failed = 0;
}

static int flush(emitter *e) {
    if (!e->failed && e->terms.count) e->failed = e->sink(e->context, &e->terms);
    e->terms.count = 0;
    return e->failed;
}

static inline void emit(emitter *e, uint32_t begin, uint32_t end) {
    e->edges[2 * e->terms.count] = begin;
    e->edges[2 * e->terms.count + 1] = end;
    if (++e->terms.count == FM_TERMS_AT_ONCE) flush(e);
}

/* Unit i starts at bounds[i], and ends `gap` bytes before bounds[i+1]. */
static inline void emit_grams(emitter *e, const fm_analyzer *analyzer, const uint32_t *bounds,
                              size_t count, uint32_t gap) {
    for (size_t n = analyzer->min_n; n <= FM_MIN(analyzer->max_n, count) && !e->failed; n++)
        for (size_t i = 0; i + n <= count; i++) emit(e, bounds[i], bounds[i + n] - gap);
}

/* Writes where each character of text[begin..end) starts, then `end`. Returns how many. */
static inline size_t char_bounds(uint32_t *bounds, const uint8_t *text, size_t begin, size_t end) {
    size_t count = 0;
    for (size_t at = begin; at < end; at++) {
        bounds[count] = (uint32_t)at;
        count += (text[at] & 0xC0) != 0x80;
    }
    bounds[count] = (uint32_t)end;
    return count;
}

/* Lays the tokens out with one space before, between and after them, and writes where each
 * starts. Returns the text, or NULL when out of memory. */
static uint8_t *join(fm_analyzer *analyzer, const fm_tokens *tokens, uint32_t *starts) {
    const uint32_t *edges = tokens->edges;
    const size_t span = edges[2 * tokens->count - 1] - edges[0];
    uint8_t *text = fm_reserve(&analyzer->joined, span + tokens->count + 1 + 16);
    if (!text) return NULL;
    uint32_t size = 1;
    text[0] = ' ';
    for (size_t i = 0; i < tokens->count; i++, edges += 2) {
        const uint32_t length = edges[1] - edges[0];
        /* A fixed size is copied without a call or a branch on the length. */
        if (length <= 16 && tokens->size - edges[0] >= 16) memcpy(text + size, tokens->text + edges[0], 16);
        else memcpy(text + size, tokens->text + edges[0], length);
        starts[i] = size;
        text[size + length] = ' ';
        size += length + 1;
    }
    starts[tokens->count] = size;
    return text;
}

static inline void keep_token_if(fm_tokens *tokens, size_t *kept, size_t i, int keep) {
    memmove(tokens->edges + 2 * *kept, tokens->edges + 2 * i, 2 * sizeof(uint32_t));
    *kept += (size_t)keep;
}

void fm_drop_short_tokens(fm_tokens *tokens) {
    static const uint8_t lengths[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4};
    fm_tokens all = *tokens; /* a copy, which the stores cannot alias */
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++) {
        const uint32_t begin = all.edges[2 * i];
        keep_token_if(&all, &kept, i, all.edges[2 * i + 1] - begin > lengths[all.text[begin] >> 4]);
    }
    tokens->count = kept;
}

int fm_analyze_tokens(fm_analyzer *analyzer, fm_tokens tokens, fm_term_sink sink, void *context) {
    uint32_t *ids = fm_reserve(&analyzer->ids, (tokens.count + 1) * sizeof(uint32_t));
    if (!ids) return -1;
    if (analyzer->stop_words) {
        size_t kept = 0;
        fm_words_find(ids, analyzer->stop_words, &tokens);
        for (size_t i = 0; i < tokens.count; i++) keep_token_if(&tokens, &kept, i, ids[i] == FM_NO_WORD);
        tokens.count = kept;
    }
    if (!tokens.count) return 0;
    if (analyzer->max_n == 1) return sink(context, &tokens);

    uint32_t *starts = ids;
    const uint8_t *text = join(analyzer, &tokens, starts);
    if (!text) return -1;
    emitter e;
    start(&e, text, starts[tokens.count], sink, context);
    emit_grams(&e, analyzer, starts, tokens.count, 1);
    return flush(&e);
}

/* N-grams of each word with a space on either side. A word shorter than min_n counts whole. */
static int chars_in_words(fm_analyzer *analyzer, fm_tokens words, fm_term_sink sink, void *context) {
    if (!words.count) return 0;
    uint32_t *starts = fm_reserve(&analyzer->ids, (words.count + 1) * sizeof(uint32_t));
    uint32_t *bounds = fm_reserve(&analyzer->bounds, (words.size + 3) * sizeof(uint32_t));
    const uint8_t *text = starts && bounds ? join(analyzer, &words, starts) : NULL;
    if (!text) return -1;
    emitter e;
    start(&e, text, starts[words.count], sink, context);
    for (size_t i = 0; i < words.count; i++) {
        const size_t count = char_bounds(bounds, text, starts[i] - 1, starts[i + 1]);
        if (count < analyzer->min_n) emit(&e, bounds[0], bounds[count]);
        emit_grams(&e, analyzer, bounds, count, 0);
    }
    return flush(&e);
}

/* N-grams of the whole text, in which two or more white-space characters become one space. */
static int chars(fm_analyzer *analyzer, const uint8_t *text, size_t size, fm_term_sink sink,
                 void *context) {
    uint8_t *squeezed = fm_reserve(&analyzer->joined, size);
    uint32_t *bounds = fm_reserve(&analyzer->bounds, (size + 1) * sizeof(uint32_t));
    if (!squeezed || !bounds) return -1;
    size_t count = 0;
    uint32_t written = 0;
    int after_space = 0;
    for (size_t at = 0; at < size;) {
        size_t begin = at;
        const int space = fm_kind(fm_decode(text, size, &at))->flags & FM_SPACE;
        if (space && after_space) {
            written = bounds[count - 1];
            squeezed[written++] = ' ';
        } else {
            bounds[count++] = written;
            while (begin < at) squeezed[written++] = text[begin++];
        }
        after_space = space;
    }
    bounds[count] = written;
    emitter e;
    start(&e, squeezed, written, sink, context);
    emit_grams(&e, analyzer, bounds, count, 0);
    return flush(&e);
}

int fm_analyze_text(fm_analyzer *analyzer, const uint8_t *text, size_t size, fm_term_sink sink,
                    void *context) {
    if (analyzer->grams == FM_CHAR_GRAMS) {
        if (fm_normalize(&analyzer->tokenizer, &text, &size)) return -1;
        return chars(analyzer, text, size, sink, context);
    }
    fm_tokens tokens;
    if (fm_tokenize(&tokens, &analyzer->tokenizer, text, size)) return -1;
    if (analyzer->grams == FM_CHAR_GRAMS_IN_WORDS) return chars_in_words(analyzer, tokens, sink, context);
    fm_drop_short_tokens(&tokens);
    return fm_analyze_tokens(analyzer, tokens, sink, context);
}

void fm_analyzer_free(fm_analyzer *analyzer) {
    fm_tokenizer_free(&analyzer->tokenizer);
    fm_release(&analyzer->joined);
    fm_release(&analyzer->bounds);
    fm_release(&analyzer->ids);
}
