#include "fasttext/lines.h"

/* Items between asking for memory and reading it. */
#define AHEAD 16

int64_t fm_ft_number_tokens(uint32_t *numbers, fm_words *tokens, const uint8_t *text, size_t size) {
    size_t count = 0;
    for (size_t at = 0; at < size;) {
        uint32_t edges[2 * FM_FT_PIECE_TOKENS];
        const fm_tokens piece = {text, size, edges, fm_ft_split_piece(edges, text, size, &at)};
        if (fm_words_add(numbers + count, tokens, &piece)) return -1;
        count += piece.count;
    }
    return (int64_t)count;
}

/* Replaces buckets by their rows, with the bits of `flip` flipped. Returns how many are left. */
static size_t to_rows(uint32_t *buckets, size_t count, fm_ft_encoding *encoding, uint32_t flip) {
    uint32_t *row_after = encoding->row_after;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) FM_PREFETCH(row_after + buckets[i]);
    for (size_t i = 0; i < count; i++) {
        const uint32_t bucket = buckets[i];
        if (!row_after[bucket]) {
            if (encoding->is_pruned) continue;
            encoding->buckets[encoding->n_rows - encoding->n_words] = bucket;
            row_after[bucket] = ++encoding->n_rows;
        }
        buckets[kept++] = (row_after[bucket] - 1) ^ flip;
    }
    return kept;
}

int64_t fm_ft_term_rows(int32_t *rows, int64_t *ends, fm_ft_encoding *encoding, const fm_words *tokens,
                        const uint32_t *terms, size_t n) {
    fm_buffer buffer = {0};
    size_t count = 0, size;
    for (size_t term = 0; term < n; term++) {
        const uint8_t *word = fm_word(tokens, terms[term], &size);
        const int has_subwords = !fm_ft_is_end(word, size);
        if (!rows) {
            const fm_subword_rule rule = encoding->subwords;
            size_t n_points = 2;
            for (size_t at = 0; at < size; at++) n_points += (word[at] & 0xC0) != 0x80;
            for (size_t length = FM_MAX(rule.min_n, 1); length <= FM_MIN(rule.max_n, n_points); length++)
                count += n_points - length + 1;
            count++;
            continue;
        }
        uint8_t *bracketed = fm_reserve(&buffer, size + 2);
        if (!bracketed) return fm_release(&buffer), -1;
        bracketed[0] = '<', bracketed[size + 1] = '>';
        memcpy(bracketed + 1, word, size);
        if (term < encoding->n_words) rows[count++] = (int32_t)term;
        uint32_t *buckets = (uint32_t *)rows + count;
        if (has_subwords)
            count += to_rows(buckets, fm_subwords(buckets, bracketed, size + 2, encoding->subwords), encoding, 0);
        ends[term] = (int64_t)count;
    }
    fm_release(&buffer);
    return (int64_t)count;
}

size_t fm_ft_encode_line(int32_t *record, fm_ft_encoding *encoding, const uint32_t *tokens, size_t n) {
    const fm_ft_meaning *meanings = encoding->meanings;
    const int has_terms = encoding->term_starts != NULL;
    int32_t *const items = record + 2, *next = items;
    size_t n_labels = 0;
    for (size_t i = 0; i < n; i++) {
        const int32_t code = meanings[tokens[i]].code;
        n_labels += code < FM_FT_DROPPED;
        *next = code;
        next += code >= 0 && (has_terms || (uint32_t)code < encoding->n_words);
    }
    if (!n_labels) return 0;
    if (encoding->word_ngrams > 1) {
        fm_ft_ngrams ngrams;
        size_t count = ngrams.n_open = 0;
        for (size_t i = 0; i < n; i++)
            if (meanings[tokens[i]].code >= 0)
                count += fm_ft_end_ngrams((uint32_t *)next + count, &ngrams, meanings[tokens[i]].hash,
                                          encoding->word_ngrams, encoding->subwords.n_buckets);
        next += to_rows((uint32_t *)next, count, encoding, has_terms ? UINT32_MAX : 0);
    }
    record[0] = (int32_t)n_labels, record[1] = (int32_t)(next - items);
    for (; n_labels; tokens++)
        if (meanings[*tokens].code < FM_FT_DROPPED) *next++ = -2 - meanings[*tokens].code, n_labels--;
    return (size_t)(next - record);
}

/* Returns a term to fetch early. The number found may be something else, and is then fetched in vain. */
static size_t term_ahead(const int32_t *item, const int32_t *end, size_t n_terms) {
    return FM_MIN((uint32_t)item[FM_MIN(AHEAD, end - item - 1)], n_terms);
}

int fm_ft_measure_records(size_t sizes[3], const fm_ft_encoding *encoding, const int32_t *records, size_t size) {
    const size_t n_terms = encoding->n_terms;
    const int64_t *starts = encoding->term_starts;
    size_t n_lines = 0, n_rows = 0, all_labels = 0;
    for (size_t at = 0; at < size; n_lines++) {
        if (size - at < 2) return -1;
        const size_t n_labels = (uint32_t)records[at], n_items = (uint32_t)records[at + 1];
        const int32_t *items = records + at + 2;
        if ((at += 2 + n_labels + n_items) > size) return -1;
        all_labels += n_labels;
        if (!starts) n_rows += n_items;
        for (size_t i = 0; starts && i < n_items; i++) {
            FM_PREFETCH(starts + term_ahead(items + i, records + size, n_terms));
            if (items[i] >= 0 && (size_t)items[i] >= n_terms) return -1;
            n_rows += items[i] < 0 ? 1 : (size_t)(starts[items[i] + 1] - starts[items[i]]);
        }
    }
    sizes[0] = n_lines, sizes[1] = n_rows, sizes[2] = all_labels;
    return 0;
}

/* Copies whole blocks, past the list's end, since a loop of the exact length would be mispredicted. */
static int32_t *append_term(int32_t *to, const fm_ft_encoding *encoding, int32_t term) {
    const int32_t *rows = encoding->term_rows + encoding->term_starts[term];
    const size_t count = (size_t)(encoding->term_starts[term + 1] - encoding->term_starts[term]);
    for (size_t at = 0; at < count; at += FM_FT_SPARE_ROWS) memcpy(to + at, rows + at, FM_FT_SPARE_ROWS * sizeof *to);
    return to + count;
}

void fm_ft_unpack_records(fm_ft_lists rows, fm_ft_lists labels, const fm_ft_encoding *encoding,
                          const int32_t *records, size_t size) {
    int32_t *next_row = rows.ids, *next_label = labels.ids;
    for (const int32_t *end = records + size; records < end;) {
        const size_t n_labels = (size_t)records[0], n_items = (size_t)records[1];
        const int32_t *items = records + 2;
        if (encoding->term_starts)
            for (size_t i = 0; i < n_items; i++) {
                const int64_t *later = encoding->term_starts + term_ahead(items + i, end, encoding->n_terms);
                FM_PREFETCH(encoding->term_rows + *later);
                FM_PREFETCH(encoding->term_rows + *later + FM_LINE_FLOATS);
                if (items[i] < 0) *next_row++ = ~items[i];
                else next_row = append_term(next_row, encoding, items[i]);
            }
        else next_row = (int32_t *)memcpy(next_row, items, n_items * sizeof *items) + n_items;
        for (size_t i = 0; i < n_labels; i++) *next_label++ = items[n_items + i];
        *++rows.starts = next_row - rows.ids, *++labels.starts = next_label - labels.ids;
        records = items + n_items + n_labels;
    }
}
