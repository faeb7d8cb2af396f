#include "text/unicode.h"

#include <string.h>

#include "text/accent_tables.inc"
#include "text/unicode_tables.inc"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define EACH_BYTE(x) (0x0101010101010101u * (x))
/* Bounds the cost of sorting marks. Unicode's own stream-safe limit is 30. */
#define MAX_SEGMENT 32
#define MAX_DECOMPOSITION 4

static size_t encode(uint8_t *out, uint32_t code) {
    if (code < 0x80) {
        out[0] = (uint8_t)code;
        return 1;
    }
    const size_t length = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6) out[i] = (uint8_t)(0x80 | (code & 0x3F));
    out[0] = (uint8_t)(0xF00u >> length | code);
    return length;
}

/* Loads the eight bytes at `at`, if there are eight and all are ASCII. */
static inline int load_ascii(uint64_t *bytes, const uint8_t *text, size_t size, size_t at) {
    if (size - at < 8) return 0;
    memcpy(bytes, text + at, 8);
    return !(*bytes & EACH_BYTE(0x80));
}

/* Whether the capital sigma at begin..end-1 follows a cased letter and precedes none. */
static int is_final_sigma(const uint8_t *text, size_t size, size_t begin, size_t end) {
    unsigned before = FM_CASE_IGNORABLE, after = FM_CASE_IGNORABLE;
    while (begin > 0 && before & FM_CASE_IGNORABLE) {
        do begin--;
        while (begin > 0 && (text[begin] & 0xC0) == 0x80);
        size_t at = begin;
        before = fm_kind(fm_decode(text, size, &at))->flags;
    }
    while (end < size && after & FM_CASE_IGNORABLE)
        after = fm_kind(fm_decode(text, size, &end))->flags;
    return before & FM_CASED && !(after & FM_CASED);
}

size_t fm_lower(uint8_t *out, const uint8_t *text, size_t size) {
    size_t written = 0;
    for (size_t at = 0; at < size;) {
        uint64_t bytes;
        if (load_ascii(&bytes, text, size, at)) {
            uint64_t upper = (bytes + EACH_BYTE(0x80 - 'A')) & ~(bytes + EACH_BYTE(0x7F - 'Z'));
            bytes |= (upper & EACH_BYTE(0x80)) >> 2;
            memcpy(out + written, &bytes, 8);
            at += 8, written += 8;
            continue;
        }
        const size_t begin = at;
        const uint32_t code = fm_decode(text, size, &at);
        uint32_t lower = code + (uint32_t)fm_kind(code)->to_lower;
        if (code == 0x3A3 && is_final_sigma(text, size, begin, at)) lower = 0x3C2;
        written += encode(out + written, lower);
        if (code == 0x130) written += encode(out + written, 0x307); /* İ keeps its dot */
    }
    return written;
}

int fm_may_compose(const uint8_t *text, size_t size) {
    for (size_t at = 0; at < size;) {
        uint64_t bytes;
        if (load_ascii(&bytes, text, size, at)) at += 8;
        else if (fm_kind(fm_decode(text, size, &at))->flags & FM_COMPOSING) return 1;
    }
    return 0;
}

/* The first row of a sorted table that is not below (first, second), else the last row. */
static const uint32_t *search(const uint32_t (*rows)[3], size_t count, uint32_t first,
                              uint32_t second) {
    size_t low = 0, high = count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const uint32_t *row = rows[middle];
        if (row[0] < first || (row[0] == first && row[1] < second)) low = middle + 1;
        else high = middle;
    }
    return rows[low];
}

/* Appends the full decomposition of `code`, keeping marks in canonical order. */
static size_t decompose(uint32_t *codes, size_t count, uint32_t code) {
    const uint32_t *row = search(decompositions, COUNT(decompositions), code, 0);
    if (row[0] == code) {
        count = decompose(codes, count, row[1]);
        return row[2] ? decompose(codes, count, row[2]) : count;
    }
    const uint8_t rank = fm_kind(code)->combining_class;
    size_t at = count;
    for (; rank && at > 0 && fm_kind(codes[at - 1])->combining_class > rank; at--)
        codes[at] = codes[at - 1];
    codes[at] = code;
    return count + 1;
}

/* The character that two compose to, or 0. */
static uint32_t composite(uint32_t first, uint32_t second) {
    /* Hangul syllables are arithmetic: 19 initials, 21 vowels, and 27 finals or none. */
    if (first - 0x1100 < 19 && second - 0x1161 < 21)
        return 0xAC00 + ((first - 0x1100) * 21 + (second - 0x1161)) * 28;
    if (first - 0xAC00 < 19 * 21 * 28 && (first - 0xAC00) % 28 == 0 && second - 0x11A8 < 27)
        return first + (second - 0x11A7);
    const uint32_t *row = search(compositions, COUNT(compositions), first, second);
    return row[0] == first && row[1] == second ? row[2] : 0;
}

static size_t compose_segment(uint8_t *out, const uint8_t *text, size_t size) {
    uint32_t codes[MAX_SEGMENT * MAX_DECOMPOSITION];
    size_t count = 0, kept = 1, starter = 0, written = 0;
    for (size_t at = 0; at < size;) count = decompose(codes, count, fm_decode(text, size, &at));
    for (size_t i = 1; i < count; i++) {
        const uint8_t rank = fm_kind(codes[i])->combining_class;
        const int reaches = kept - 1 == starter || fm_kind(codes[kept - 1])->combining_class < rank;
        const uint32_t joined = reaches ? composite(codes[starter], codes[i]) : 0;
        if (joined) {
            codes[starter] = joined;
        } else {
            if (rank == 0) starter = kept;
            codes[kept++] = codes[i];
        }
    }
    for (size_t i = 0; i < kept; i++) written += encode(out + written, codes[i]);
    return written;
}

size_t fm_compose(uint8_t *out, const uint8_t *text, size_t size) {
    size_t written = 0;
    for (size_t at = 0; at < size;) {
        /* A segment is one character and the composing ones after it. */
        const size_t begin = at;
        const uint32_t code = fm_decode(text, size, &at);
        size_t length = 1;
        for (size_t next = at; at < size && length < MAX_SEGMENT; at = next, length++)
            if (!(fm_kind(fm_decode(text, size, &next))->flags & FM_COMPOSING)) break;
        if (length == 1 && !(fm_kind(code)->flags & FM_COMPOSING))
            written += encode(out + written, code);
        else
            written += compose_segment(out + written, text + begin, at - begin);
    }
    return written;
}

size_t fm_strip_accents(uint8_t *out, const uint8_t *text, size_t size, int ascii_only) {
    size_t written = 0;
    for (size_t at = 0; at < size;) {
        if (text[at] < 0x80) {
            out[written++] = text[at++];
            continue;
        }
        const uint32_t code = fm_decode(text, size, &at), syllable = code - 0xAC00;
        const uint32_t *row = search(unaccented, COUNT(unaccented), code, 0), *codes = &code;
        const uint32_t jamo[] = {0x1100 + syllable / (21 * 28), 0x1161 + syllable / 28 % 21,
                                 0x11A7 + syllable % 28};
        size_t count = fm_kind(code)->combining_class == 0;
        if (row[0] == code) codes = unaccented_codes + row[1], count = row[2];
        else if (syllable < 19 * 21 * 28) codes = jamo, count = syllable % 28 ? 3 : 2;
        for (size_t i = 0; i < count; i++)
            if (codes[i] < 0x80 || !ascii_only) written += encode(out + written, codes[i]);
    }
    return written;
}
