/* Turns fastText's labelled lines into the bags that a classifier trains on.
 *
 * The text is first read as numbers of tokens. Once those are counted, each line becomes a record of
 * int32: how many labels it has, how many items, the items, and the labels. An item is a row of the
 * model. With subwords it is instead a term, which stands for a list of rows, or the complement of a
 * word n-gram's row. So records stay about as small as the text. */
#ifndef FM_FASTTEXT_LINES_H
#define FM_FASTTEXT_LINES_H

#include "fasttext/tokens.h"
#include "text/words.h"

/* Adds the text's tokens to the table, and writes their numbers, for which there must be room for
 * half its size and one more. Returns how many, or -1 when out of memory. */
int64_t fm_ft_number_tokens(uint32_t *numbers, fm_words *tokens, const uint8_t *text, size_t size);

/* What a token stands for. The dictionary's words are the first terms, and have their own rows. */
#define FM_FT_DROPPED (-1)
typedef struct {
    int32_t code; /* a term from 0 up, label i as -2 - i, or FM_FT_DROPPED */
    int32_t hash;
} fm_ft_meaning;

typedef struct {
    const fm_ft_meaning *meanings;
    uint32_t n_words, n_terms, word_ngrams;
    fm_subword_rule subwords;

    /* A bucket gets the next row when it is first met, so a line's rare rows lie side by side. */
    uint32_t *row_after; /* for each bucket: its row + 1, or 0 */
    uint32_t *buckets;   /* of the rows after the words' */
    uint32_t n_rows;
    int is_pruned; /* whether a bucket with no row is left out instead */

    const int64_t *term_starts; /* NULL without subwords */
    const int32_t *term_rows;
} fm_ft_encoding;

/* Lists the rows of the n terms, which are these tokens, and writes where each list ends. Without
 * `rows` it only returns how much room they may need. Returns -1 when out of memory. */
int64_t fm_ft_term_rows(int32_t *rows, int64_t *ends, fm_ft_encoding *encoding, const fm_words *tokens,
                        const uint32_t *terms, size_t n);

/* Writes a line's record and returns its length, or 0 if it has no label. There must be room for two
 * numbers, and `word_ngrams` for each token. */
size_t fm_ft_encode_line(int32_t *record, fm_ft_encoding *encoding, const uint32_t *tokens, size_t n);

/* Lists of int32, which grow as records are unpacked. */
typedef struct {
    int64_t *starts;
    int32_t *ids;
} fm_ft_lists;

/* Counts the lines, rows and labels in some records. Returns -1 if they are not such records. */
int fm_ft_measure_records(size_t sizes[3], const fm_ft_encoding *encoding, const int32_t *records, size_t size);

/* Each list's `starts` begin with a zero. `rows.ids` needs FM_FT_SPARE_ROWS more than were counted, as
 * `term_rows` does. */
#define FM_FT_SPARE_ROWS 32
void fm_ft_unpack_records(fm_ft_lists rows, fm_ft_lists labels, const fm_ft_encoding *encoding,
                          const int32_t *records, size_t size);

#endif
