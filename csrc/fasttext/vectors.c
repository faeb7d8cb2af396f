#include "fasttext/vectors.h"

#include <string.h>

#include "compiler.h"

/* Once the tokens seen take this much memory, they are forgotten. */
#define SEEN_BYTES ((size_t)16 << 20)
#define TOKEN_OVERHEAD 64

typedef enum { WORD, LABEL, END_OF_TEXT } token_kind;

typedef struct {
    size_t n_rows;
    int32_t hash;
    token_kind kind;
} token_facts;

/* What has been read of a text. */
typedef struct {
    size_t n_rows;
    int ended;
    fm_ft_ngrams *ngrams;
    double *total;
} progress;

/* Turns buckets into their rows, drops those that have none, and returns how many are left. */
static size_t to_rows(uint32_t *buckets, size_t count, const fm_ft_inputs *inputs) {
    const fm_row_table table = inputs->table;
    if (inputs->kept.buckets) count = fm_index_find(buckets, &inputs->kept, buckets, count);
    for (size_t i = 0; i < count; i++) buckets[i] += inputs->n_words;
    for (size_t i = 0; !table.codes && i < count; i++)
        FM_PREFETCH((const char *)table.values + buckets[i] * table.dim * sizeof(float));
    return count;
}

/* Lists the rows of each word's subwords, with n_rows, which is no row, after each word's. Returns NULL
 * when out of memory. Doing several words at once lets their cache misses overlap. Also writes how many
 * subwords each word has, with those that have no row. */
static uint32_t *subword_rows(size_t *n_subwords, fm_ft_reader *reader, const fm_ft_inputs *inputs,
                              const fm_tokens *words) {
    size_t count = 0;
    for (size_t i = 0; i < words->count; i++) {
        const uint8_t *word = words->text + words->edges[2 * i];
        const size_t size = words->edges[2 * i + 1] - words->edges[2 * i];
        const size_t longest = fm_ft_is_end(word, size) ? 0 : inputs->subwords.max_n;
        uint32_t *buckets = fm_reserve(&reader->rows, (count + (size + 2) * longest + 1) * sizeof *buckets);
        uint8_t *bracketed = fm_reserve(&reader->bracketed, size + 2);
        if (!buckets || !bracketed) return NULL;
        bracketed[0] = '<', bracketed[size + 1] = '>';
        memcpy(bracketed + 1, word, size);
        count += n_subwords[i] = longest ? fm_subwords(buckets + count, bracketed, size + 2, inputs->subwords) : 0;
        buckets[count++] = inputs->subwords.n_buckets;
    }
    to_rows(reader->rows.data, count, inputs);
    return reader->rows.data;
}

/* Writes the sum of the next word's subwords' rows and its own, and moves on. Returns how many rows. */
static size_t sum_word(float *out, uint32_t **next, const fm_kernels *kernels, const fm_ft_inputs *inputs,
                       uint32_t id, size_t n_subwords) {
    uint32_t *rows = *next;
    size_t count = 0;
    while (rows[count] != inputs->n_rows) count++;
    *next += count + 1;
    if (id < inputs->n_words) rows[count++] = id;
    for (size_t c = inputs->table.dim; c < inputs->stride; c++) out[c] = 0;
    kernels->rows.sum(out, &inputs->table, rows, count);
    return inputs->absent_are_zero ? n_subwords + (id < inputs->n_words) : count;
}

int64_t fm_ft_word_vector(float *out, fm_ft_reader *reader, const fm_ft_inputs *inputs, const uint8_t *word,
                          size_t size) {
    uint32_t id, edges[2] = {0, (uint32_t)size};
    const fm_tokens whole = {word, size, edges, 1};
    size_t n_subwords;
    uint32_t *rows = subword_rows(&n_subwords, reader, inputs, &whole);
    if (!rows) return -1;
    fm_words_find(&id, &inputs->dictionary, &whole);
    const size_t count = sum_word(out, &rows, reader->kernels, inputs, id, n_subwords);
    for (size_t c = 0; count && c < inputs->stride; c++) out[c] /= (float)count;
    return (int64_t)count;
}

static token_facts facts_of(const uint8_t *token, size_t size, uint32_t id, const fm_ft_inputs *inputs) {
    const int has_prefix = size >= inputs->prefix_size && !memcmp(token, inputs->label_prefix, inputs->prefix_size);
    const int is_label = id == FM_NO_WORD ? has_prefix : id >= inputs->n_words;
    const int32_t hash = inputs->word_ngrams > 1 ? fm_ft_word_hash(token, size) : 0;
    return (token_facts){0, hash, fm_ft_is_end(token, size) ? END_OF_TEXT : is_label ? LABEL : WORD};
}

/* Forgets the tokens seen if another piece's might not fit. Pages take memory only once written. */
static int make_room(fm_ft_reader *reader, size_t stride) {
    const size_t row_bytes = stride * sizeof(float), each = row_bytes + TOKEN_OVERHEAD, line = 64;
    fm_words *seen = &reader->seen;
    if (seen->slots && seen->n_words * each + fm_words_bytes_from(seen, 0) <= SEEN_BYTES) return 0;
    const size_t most = SEEN_BYTES / each + FM_FT_PIECE_TOKENS;
    char *memory = fm_reserve(&reader->sum_memory, most * row_bytes + line);
    if (!memory || !fm_reserve(&reader->facts, most * sizeof(token_facts))) return -1;
    reader->sums = (float *)(memory + -(uintptr_t)memory % line);
    fm_words_free(seen);
    return fm_words_init(seen, reader->seed);
}

/* Writes the tokens' numbers among those seen, and works out the facts and sums of the new ones. */
static int recall(uint32_t *numbers, fm_ft_reader *reader, const fm_ft_inputs *inputs, const fm_tokens *tokens) {
    if (make_room(reader, inputs->stride)) return -1;
    const size_t known = reader->seen.n_words;
    if (fm_words_add(numbers, &reader->seen, tokens)) return -1;
    token_facts *facts = reader->facts.data;
    uint32_t ids[FM_FT_PIECE_TOKENS], edges[2 * FM_FT_PIECE_TOKENS + 2];
    fm_tokens new = {tokens->text, tokens->size, edges, 0};
    for (size_t i = 0; i < tokens->count; i++) {
        FM_PREFETCH(facts + numbers[i]);
        FM_PREFETCH(reader->sums + numbers[i] * inputs->stride);
        memcpy(edges + 2 * new.count, tokens->edges + 2 * i, 2 * sizeof *edges);
        new.count += numbers[i] == known + new.count;
    }
    if (!new.count) return 0;
    size_t n_subwords[FM_FT_PIECE_TOKENS];
    uint32_t *rows = subword_rows(n_subwords, reader, inputs, &new);
    if (!rows) return -1;
    fm_words_find(ids, &inputs->dictionary, &new);
    for (size_t i = 0, n = known; i < new.count; i++, n++) {
        facts[n] = facts_of(new.text + edges[2 * i], edges[2 * i + 1] - edges[2 * i], ids[i], inputs);
        facts[n].n_rows =
            sum_word(reader->sums + n * inputs->stride, &rows, reader->kernels, inputs, ids[i], n_subwords[i]);
    }
    return 0;
}

/* Adds the rows of some tokens, and of the word n-grams that end in them. `part` is scratch. */
static int add_tokens(progress *text, float *part, fm_ft_reader *reader, const fm_ft_inputs *inputs,
                      const fm_tokens *tokens) {
    uint32_t ids[FM_FT_PIECE_TOKENS];
    if (recall(ids, reader, inputs, tokens)) return -1;
    uint32_t *buckets = fm_reserve(&reader->rows, tokens->count * inputs->word_ngrams * sizeof *buckets);
    if (!buckets) return -1;
    size_t n_words = 0, n_buckets = 0;
    for (size_t i = 0; i < tokens->count && !text->ended; i++) {
        const token_facts token = ((const token_facts *)reader->facts.data)[ids[i]];
        if (token.kind == LABEL) continue;
        ids[n_words++] = ids[i];
        text->n_rows += token.n_rows;
        text->ended = token.kind == END_OF_TEXT;
        n_buckets += fm_ft_end_ngrams(buckets + n_buckets, text->ngrams, token.hash, inputs->word_ngrams,
                                      inputs->subwords.n_buckets);
    }
    reader->kernels->rows.sum(part, &(fm_row_table){.values = reader->sums, .dim = inputs->stride}, ids, n_words);
    for (size_t c = 0; c < inputs->stride; c++) text->total[c] += part[c];
    if (!n_buckets) return 0;
    const size_t n_ngrams = to_rows(buckets, n_buckets, inputs);
    reader->kernels->rows.sum(part, &inputs->table, buckets, n_ngrams);
    for (size_t c = 0; c < inputs->table.dim; c++) text->total[c] += part[c];
    text->n_rows += inputs->absent_are_zero ? n_buckets : n_ngrams;
    return 0;
}

int64_t fm_ft_text_vector(float *out, fm_ft_reader *reader, const fm_ft_inputs *inputs, const uint8_t *text,
                          size_t size) {
    fm_ft_ngrams ngrams;
    ngrams.n_open = 0;
    progress read = {.ngrams = &ngrams, .total = fm_reserve(&reader->total, inputs->stride * sizeof(double))};
    if (!read.total) return -1;
    memset(read.total, 0, inputs->stride * sizeof(double));
    for (size_t at = 0; !read.ended;) {
        uint32_t edges[2 * FM_FT_PIECE_TOKENS];
        fm_tokens tokens = {(const uint8_t *)FM_FT_END, strlen(FM_FT_END), edges, 1};
        edges[0] = 0, edges[1] = (uint32_t)tokens.size;
        if (at < size) tokens = (fm_tokens){text, size, edges, fm_ft_split_piece(edges, text, size, &at)};
        if (add_tokens(&read, out, reader, inputs, &tokens)) return -1;
    }
    const double share = 1 / (double)FM_MAX(read.n_rows, 1);
    for (size_t c = 0; c < inputs->stride; c++) out[c] = (float)(read.total[c] * share);
    return (int64_t)read.n_rows;
}

void fm_ft_reader_free(fm_ft_reader *reader) {
    fm_words_free(&reader->seen);
    fm_buffer *buffers[] = {&reader->facts, &reader->sum_memory, &reader->bracketed, &reader->rows, &reader->total};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) fm_release(buffers[i]);
}
