#include "files/vector_rows.h"

#include <math.h>
#include <string.h>

#include "compiler.h"

/* Each scan below stops at a line feed, so none leaves the text. */

static inline int is_blank(uint8_t c) { return c == ' ' || (c >= '\t' && c <= '\r' && c != '\n'); }
static inline int is_digit(uint8_t c) { return (uint8_t)(c - '0') < 10; }
static inline int ends_field(uint8_t c) { return c == '\n' || is_blank(c); }

static const uint8_t *skip_blanks(const uint8_t *at) {
    while (is_blank(*at)) at++;
    return at;
}

static const uint8_t *skip_field(const uint8_t *at) {
    while (!ends_field(*at)) at++;
    return at;
}

/* Appends digits while they fit, and counts those that do not. */
static inline const uint8_t *read_digits(const uint8_t *at, uint64_t *digits, int64_t *dropped) {
    uint64_t value = *digits;
    for (; is_digit(*at); at++) {
        if (FM_LIKELY(value < UINT64_MAX / 20)) value = value * 10 + (*at - '0');
        else ++*dropped;
    }
    *digits = value;
    return at;
}

/* digits * 10^exponent. Up to 15 digits and 10^±22 this is the nearest double, and beyond them it
 * errs by far less than a float can show. */
static inline double scale(uint64_t digits, int64_t exponent) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    double value = (double)(int64_t)digits;
    if (FM_LIKELY(exponent <= 0 && exponent >= -22)) return value / powers[-exponent];
    for (exponent = FM_MAX(-88, FM_MIN(exponent, 88)); exponent < -22; exponent += 22) value /= 1e22;
    for (; exponent > 22; exponent -= 22) value *= 1e22;
    return exponent < 0 ? value / powers[-exponent] : value * powers[exponent];
}

static const uint8_t *read_not_finite(const uint8_t *at, float *number) {
    static const char *const words[] = {"nan", "infinity", "inf"};
    for (int k = 0; k < 3; k++) {
        size_t n = 0;
        while (words[k][n] && (at[n] | 0x20) == words[k][n]) n++;
        if (!words[k][n] && ends_field(at[n])) return *number = NAN, at + n;
    }
    return NULL;
}

/* Returns the end of the field, or NULL if it is no number. No locale affects it. */
static inline const uint8_t *read_number(const uint8_t *at, float *number) {
    static const double signs[] = {1, -1}; /* a branch on the sign would be mispredicted */
    const int negative = *at == '-';
    const uint8_t *start = at += negative | (*at == '+');
    uint64_t digits = 0;
    int64_t exponent = 0;
    at = read_digits(at, &digits, &exponent);
    const int has_point = *at == '.';
    if (has_point) {
        const uint8_t *fraction = at + 1;
        at = read_digits(fraction, &digits, &exponent);
        exponent -= at - fraction;
        start++;
    }
    if (at == start) return has_point ? NULL : read_not_finite(at, number);
    if ((*at | 0x20) == 'e') {
        const int down = *++at == '-';
        uint64_t power = 0;
        int64_t unused = 0;
        at += down | (*at == '+');
        if (!is_digit(*at)) return NULL;
        at = read_digits(at, &power, &unused);
        power = FM_MIN(power, (uint64_t)1 << 40);
        exponent += down ? -(int64_t)power : (int64_t)power;
    }
    const double value = scale(digits, exponent);
    *number = (float)(signs[negative] * (value < 0x1.ffffffp127 ? value : INFINITY));
    return ends_field(*at) ? at : NULL;
}

/* Returns the line feed, or NULL unless exactly `dim` numbers come before it. */
static const uint8_t *read_numbers(const uint8_t *at, float *numbers, size_t dim) {
    for (size_t c = 0; c < dim; c++)
        if (!(at = read_number(skip_blanks(at), numbers + c))) return NULL;
    at = skip_blanks(at);
    return *at == '\n' ? at : NULL;
}

/* The end of the field that has `dim` others after it, or of the first if there are too few. */
static const uint8_t *end_of_long_key(const uint8_t *line, size_t dim) {
    size_t fields = 0;
    for (const uint8_t *at = skip_blanks(line); *at != '\n'; at = skip_blanks(skip_field(at))) fields++;
    do line = skip_field(skip_blanks(line));
    while (fields-- > dim + 1);
    return line;
}

static void add_key(fm_vector_rows *rows, const uint8_t *key, const uint8_t *end, uint8_t separator) {
    memcpy(rows->keys + rows->key_bytes, key, (size_t)(end - key));
    rows->key_bytes += (size_t)(end - key);
    rows->keys[rows->key_bytes++] = separator;
    rows->n_rows++;
}

void fm_read_text_rows(fm_vector_rows *rows, const uint8_t *text, size_t size) {
    for (; rows->used < size && rows->n_rows < rows->most_rows; rows->n_lines++) {
        const uint8_t *line = text + rows->used, *end = skip_blanks(line);
        if (*end != '\n') {
            float *numbers = rows->numbers + rows->n_rows * rows->dim;
            const uint8_t *key_end = skip_field(end);
            if (!(end = read_numbers(key_end, numbers, rows->dim))) {
                key_end = end_of_long_key(line, rows->dim);
                end = read_numbers(key_end, numbers, rows->dim);
            }
            if (!end) { /* An empty key leaves a line that begins with a space. */
                key_end = line;
                if (!is_blank(*line) || !(end = read_numbers(line, numbers, rows->dim))) return;
            }
            rows->lines[rows->n_rows] = (uint32_t)rows->n_lines;
            add_key(rows, line, key_end, '\n');
        }
        rows->used = (size_t)(end - text) + 1;
    }
}

void fm_read_binary_rows(fm_vector_rows *rows, const uint8_t *data, size_t size) {
    const size_t bytes = rows->dim * sizeof(float);
    while (rows->n_rows < rows->most_rows) {
        const uint8_t *key = data + rows->used, *space = memchr(key, ' ', size - rows->used);
        if (!space || (size_t)(data + size - space) <= bytes) return;
        while (*key == '\n') key++; /* word2vec.c ends each row with a line feed */
        memcpy(rows->numbers + rows->n_rows * rows->dim, space + 1, bytes);
        add_key(rows, key, space, ' ');
        rows->used = (size_t)(space - data) + 1 + bytes;
    }
}
