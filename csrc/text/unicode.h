/* UTF-8, character properties, lower case and composition, at one fixed Unicode version. */
#ifndef FM_UNICODE_H
#define FM_UNICODE_H

#include <stddef.h>
#include <stdint.h>

enum {
    FM_SPACE = 1, /* as str.isspace */
    FM_WORD = 2,  /* a letter, a number or the underscore */
    FM_MARK = 4,
    FM_CASED = 8,
    FM_CASE_IGNORABLE = 16,
    FM_COMPOSING = 32, /* composition may change it, or the character before it */
    /* As str.isupper, islower, isalpha, isdigit and isdecimal. */
    FM_UPPER = 64,
    FM_LOWER = 128,
    FM_LETTER = 256,
    FM_DIGIT = 512,
    FM_DECIMAL = 1024,
};

typedef struct {
    int32_t to_lower; /* added to the code point */
    uint16_t flags;
    uint8_t combining_class;
} fm_char_kind;

extern const fm_char_kind fm_char_kinds[];
extern const uint16_t fm_char_block_of[], fm_char_blocks[];

static inline const fm_char_kind *fm_kind(uint32_t code) {
    return &fm_char_kinds[fm_char_blocks[fm_char_block_of[code >> 7] * 128u + (code & 127)]];
}

/* Decodes the character at *at, and moves past it. Callers validate their text: this only
 * promises to stay inside the text and the code space, whatever the bytes. */
static inline uint32_t fm_decode(const uint8_t *text, size_t size, size_t *at) {
    const uint8_t *p = text + *at;
    const size_t length = p[0] < 0xC0 ? 1 : p[0] < 0xE0 ? 2 : p[0] < 0xF0 ? 3 : 4;
    if (length == 1 || length > size - *at) {
        ++*at;
        return p[0] < 0x80 ? p[0] : 0xFFFD;
    }
    *at += length;
    uint32_t code = (p[0] & (0x7Fu >> length)) << 6 | (p[1] & 0x3Fu);
    if (length > 2) code = code << 6 | (p[2] & 0x3Fu);
    if (length > 3) code = code << 6 | (p[3] & 0x3Fu);
    return code > 0x10FFFF ? 0xFFFD : code;
}

/* The most bytes written for each byte read, by lowering or composing, and by stripping. */
#define FM_MAX_GROWTH 4
#define FM_MAX_STRIP_GROWTH 11

/* As str.lower. Returns the bytes written. */
size_t fm_lower(uint8_t *out, const uint8_t *text, size_t size);

/* Whether fm_compose could change the text. */
int fm_may_compose(const uint8_t *text, size_t size);

/* Normalisation form C, with runs of marks taken 32 at a time. Returns the bytes written. */
size_t fm_compose(uint8_t *out, const uint8_t *text, size_t size);

/* Normalisation form KD without its combining marks, or without all that is not ASCII.
 * Returns the bytes written. */
size_t fm_strip_accents(uint8_t *out, const uint8_t *text, size_t size, int ascii_only);

#endif
