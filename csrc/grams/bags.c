#include "grams/bags.h"

#include <math.h>
#include <string.h>

#include "compiler.h"
#include "train/random.h"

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

int fm_add_bag(fm_bags *bags, const fm_terms *terms, const uint8_t *text, size_t size) {
    destination to = {bags, terms};
    const double kept = (1 - bags->dropout) * FM_MIN(1, bags->long_text / (double)(size + 1));
    const fm_key_filter filter = {(uint32_t)fm_random(&bags->random), (uint32_t)((1 - kept) * UINT32_MAX)};
    for (fm_gram_kind kind = FM_CHARACTERS; kind <= FM_WORDS; kind++) {
        const size_t begin = bags->n_entries;
        if (read_for(kind, bags, terms, text, size)) return -1;
        if (fm_gram_keys(&bags->reader, kind, terms->lengths[kind], filter, count_terms, &to)) return -1;
        if (weigh(bags, terms, begin, kept)) return -1;
    }
    return 0;
}

static int keep_keys(void *context, const uint32_t *keys, size_t count) {
    fm_bags *bags = context;
    uint32_t *ids = room_for(bags, count);
    if (!ids) return -1;
    memcpy(ids, keys, count * sizeof *keys);
    bags->n_entries += count;
    return 0;
}

int fm_add_keys(fm_bags *bags, const fm_terms *terms, const uint8_t *text, size_t size) {
    const fm_key_filter every = {0, 0};
    for (fm_gram_kind kind = FM_CHARACTERS; kind <= FM_WORDS; kind++) {
        if (read_for(kind, bags, terms, text, size)) return -1;
        if (fm_gram_keys(&bags->reader, kind, terms->lengths[kind], every, keep_keys, bags)) return -1;
    }
    return 0;
}

void fm_bags_free(fm_bags *bags) {
    fm_gram_reader_free(&bags->reader);
    fm_release(&bags->ids);
    fm_release(&bags->values);
}
