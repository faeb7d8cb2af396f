/* JSON Lines: checks each row, takes its text out, and copies it with further fields. */
#ifndef FM_JSON_LINES_H
#define FM_JSON_LINES_H

#include <stddef.h>
#include <stdint.h>

#include "text/buffer.h"

/* The fields that one text is joined from are the bits of a word. */
#define FM_JSON_MOST_FIELDS 64
/* Arrays and objects may nest this deep, which the json module can read from any ordinary caller. */
#define FM_JSON_DEEPEST 500

/* What is true of a row. A later state overrides an earlier one. */
typedef enum {
    FM_JSON_GOOD,
    FM_JSON_ABSENT,   /* it lacks a field of the text, which counts as empty */
    FM_JSON_RESERVED, /* it has a field with a reserved name */
    FM_JSON_NOT_TEXT, /* a field of the text is neither a string nor null */
    FM_JSON_INVALID,  /* the line is not UTF-8, or holds anything but JSON objects */
} fm_json_state;

typedef struct {
    const uint8_t *bytes;
    size_t size;
} fm_json_name;

/* A field, as the keys that lead to it through nested objects. There is at least one key. */
typedef struct {
    const fm_json_name *keys;
    size_t n_keys;
} fm_json_field;

typedef struct {
    const fm_json_field *fields;
    size_t n_fields;
    const fm_json_name *reserved; /* names of outer fields, in which the case of ASCII letters is ignored */
    size_t n_reserved;
} fm_json_query;

typedef struct {
    int64_t start, end; /* in the block: the object with its braces, or all of an invalid line */
    int64_t text_end;   /* in `texts`, where the next row's text starts */
    int64_t line;       /* from 0 */
    int64_t state;
} fm_json_row;

typedef struct {
    uint8_t *texts; /* The caller provides room for the block's size times the number of fields. */
    /* The results, which begin at zero. */
    fm_buffer rows;
    size_t n_rows, n_lines;
} fm_json_rows;

/* Reads a block that ends in a line feed. Returns -1 when out of memory.
 *
 * It accepts what Python's json does, with NaN, Infinity and lone surrogates, and the last of two equal keys
 * counts. A blank line has no row. Files that were joined can have several on a line, or byte order marks.
 * A row's text is its fields, each stripped as str.strip does it, with a line feed between them. */
int fm_json_read_rows(fm_json_rows *found, const fm_json_query *query, const uint8_t *block, size_t size);

/* Copies a row that is not invalid, with `members` before its closing brace and a line feed after it. That
 * takes at most three bytes more than the two do. Returns the end of what was written. */
uint8_t *fm_json_copy_row(uint8_t *out, const uint8_t *block, const fm_json_row *row, const uint8_t *members,
                          size_t size);

#endif
