#include "grams/bags.h"

#include <math.h>
#include <string.h>

#include "compiler.h"
#include "train/random.h"

/* A cell is left out with at most this chance. That is enough to learn the answer to a row whose category
 * is new, and a cell has no others to stand in for it, as an n-gram has. */
#define MOST_CELL_DROPOUT 0.05f

typedef struct {
    fm_bags *bags;
    const fm_terms *terms;
} destination;

static uint32_t *room_for(fm_bags *bags, size_t count) {
    uint32_t *ids = fm_reserve(&bags->ids, (bags->n_entries + count) * sizeof *ids);
    return ids ? ids + bags->n_entries : NULL;
}

static int count_terms(void *context, const uint32_t *keys, size_t count) {
    const destination to = *(destination *)context;
    uint32_t found[FM_KEYS_AT_ONCE], *restrict counts = to.bags->counts, *restrict ids = room_for(to.bags, count);
    if (!ids) return -1;
    const size_t n_found = fm_index_find(found, &to.terms->index, keys, count);
    for (size_t i = 0; i < n_found; i++) {
        FM_PREFETCH_TO_WRITE(counts + found[i]);
        FM_PREFETCH(to.terms->weights + found[i]);
    }
    uint8_t is_new[FM_KEYS_AT_ONCE];
    for (size_t i = 0; i < n_found; i++) is_new[i] = counts[found[i]]++ == 0;
    to.bags->n_entries += fm_compact(ids, found, is_new, n_found);
    return 0;
}

/* 1 + log(count), for the commonest counts. */
static const float small_counts[] = {
    0,          1,          1.6931472f, 2.0986123f, 2.3862944f, 2.6094379f, 2.7917595f, 2.9459101f,
    3.0794415f, 3.1972246f, 3.3025851f, 3.3978953f, 3.4849066f, 3.5649494f, 3.6390573f, 3.7080502f,
};

static inline float term_frequency(uint32_t count, int sublinear) {
    if (!sublinear) return (float)count;
    return count < sizeof small_counts / sizeof *small_counts ? small_counts[count] : 1 + logf((float)count);
}

/* Gives the entries from `begin` on their values, and clears their counts. */
static int weigh(fm_bags *bags, const fm_terms *terms, size_t begin, double kept) {
    const size_t end = bags->n_entries;
    float *restrict values = fm_reserve(&bags->values, end * sizeof *values);
    if (!values) return -1;
    const uint32_t *ids = bags->ids.data;
    uint32_t *restrict counts = bags->counts;
    const int sublinear = terms->sublinear, norm = terms->norm;
    double total = 0;
    for (size_t p = begin; p < end; p++) {
        const float value = values[p] = term_frequency(counts[ids[p]], sublinear) * terms->weights[ids[p]];
        total += norm == 2 ? value * value : value;
        counts[ids[p]] = 0;
    }
    const double whole = total / kept;
    const double size = !norm || !(whole > 0) ? 1 : norm == 2 ? sqrt(whole) : whole;
    const float scale = (float)(1 / (size * kept));
    for (size_t p = begin; p < end; p++) values[p] *= scale;
    return 0;
}

/* Reads the text for a kind of n-gram. Words reuse the characters' reading, unless that is verbatim. */
static int read_for(fm_gram_kind kind, fm_bags *bags, const fm_terms *terms, const uint8_t *text, size_t size) {
    if (kind == FM_WORDS && !terms->verbatim) return 0;
    return fm_read_text(&bags->reader, text, size, kind == FM_CHARACTERS && terms->verbatim);
}

typedef struct {
    uint32_t cell;
    fm_key_sink sink;
    void *context;
} crossing;

static int cross_keys(void *context, const uint32_t *words, size_t count) {
    const crossing *with = context;
    uint32_t keys[FM_KEYS_AT_ONCE];
    for (size_t i = 0; i < count; i++) keys[i] = fm_crossed_key(with->cell, words[i]);
    return with->sink(with->context, keys, count);
}

/* Crosses a cell's term with each word of the text that was read. If words are no terms, as in Chinese,
 * the shortest character n-grams stand for them. */
static int cross(fm_bags *bags, const fm_terms *terms, fm_key_filter filter, crossing with) {
    const fm_gram_kind kind = terms->lengths[FM_WORDS].longest ? FM_WORDS : FM_CHARACTERS;
    const size_t length = terms->lengths[kind].shortest;
    return fm_gram_keys(&bags->reader, kind, (fm_gram_lengths){length, length}, filter, cross_keys, &with);
}

static int add_cell_term(destination to, fm_cell_term term, fm_key_filter filter, double kept) {
    fm_bags *bags = to.bags;
    uint32_t *ids = room_for(bags, 1);
    float *values = fm_reserve(&bags->values, (bags->n_entries + 1) * sizeof *values);
    if (!ids || !values) return -1;
    if (fm_index_find(ids, &to.terms->index, &term.key, 1)) values[bags->n_entries++] = term.value;
    if (!(term.crossed > 0)) return 0;

    const size_t begin = bags->n_entries;
    if (cross(bags, to.terms, filter, (crossing){term.key, count_terms, &to})) return -1;
    if (weigh(bags, to.terms, begin, kept)) return -1;
    values = bags->values.data;
    for (size_t p = begin; p < bags->n_entries; p++) values[p] *= term.crossed;
    return 0;
}

static int add_cells(destination to, fm_row row, fm_key_filter filter, double kept) {
    const uint32_t threshold = (uint32_t)(FM_MIN(to.bags->dropout, MOST_CELL_DROPOUT) * (double)UINT32_MAX);
    for (size_t column = 0; column < to.terms->columns.count; column++) {
        if ((uint32_t)fm_random(&to.bags->random) < threshold) continue;
        fm_cell_term found[FM_MOST_CELL_TERMS];
        const size_t count = fm_cell_terms(found, &to.terms->columns, row, column);
        for (size_t i = 0; i < count; i++)
            if (add_cell_term(to, found[i], filter, kept)) return -1;
    }
    return 0;
}

int fm_add_bag(fm_bags *bags, const fm_terms *terms, fm_row row) {
    destination to = {bags, terms};
    const double kept = (1 - bags->dropout) * FM_MIN(1, bags->long_text / (double)(row.size + 1));
    const fm_key_filter filter = {(uint32_t)fm_random(&bags->random), (uint32_t)((1 - kept) * UINT32_MAX)};
    for (fm_gram_kind kind = FM_CHARACTERS; kind <= FM_WORDS; kind++) {
        const size_t begin = bags->n_entries;
        if (read_for(kind, bags, terms, row.text, row.size)) return -1;
        if (fm_gram_keys(&bags->reader, kind, terms->lengths[kind], filter, count_terms, &to)) return -1;
        if (weigh(bags, terms, begin, kept)) return -1;
    }
    return add_cells(to, row, filter, kept);
}

static int keep_keys(void *context, const uint32_t *keys, size_t count) {
    fm_bags *bags = context;
    uint32_t *ids = room_for(bags, count);
    if (!ids) return -1;
    memcpy(ids, keys, count * sizeof *keys);
    bags->n_entries += count;
    return 0;
}

int fm_add_keys(fm_bags *bags, const fm_terms *terms, fm_row row) {
    const fm_key_filter every = {0, 0};
    for (fm_gram_kind kind = FM_CHARACTERS; kind <= FM_WORDS; kind++) {
        if (read_for(kind, bags, terms, row.text, row.size)) return -1;
        if (fm_gram_keys(&bags->reader, kind, terms->lengths[kind], every, keep_keys, bags)) return -1;
    }
    for (size_t column = 0; column < terms->columns.count; column++) {
        fm_cell_term found[FM_MOST_CELL_TERMS];
        const size_t count = fm_cell_terms(found, &terms->columns, row, column);
        for (size_t i = 0; i < count; i++) {
            if (keep_keys(bags, &found[i].key, 1)) return -1;
            if (found[i].crossed > 0 && cross(bags, terms, every, (crossing){found[i].key, keep_keys, bags})) return -1;
        }
    }
    return 0;
}

void fm_bags_free(fm_bags *bags) {
    fm_gram_reader_free(&bags->reader);
    fm_release(&bags->ids);
    fm_release(&bags->values);
}
