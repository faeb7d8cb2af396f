#include "files/json_lines.h"

#include <string.h>

#include "compiler.h"

/* The `skip_` functions return the end of what they passed, or NULL if it is not valid. A line ends in a line
 * feed, which no token may hold, so none of them can run past it. */

typedef const uint8_t *position;

typedef struct {
    const fm_json_query *query;
    position line_end;
    position values[FM_JSON_MOST_FIELDS]; /* where each field's value starts, or NULL */
    position value_ends[FM_JSON_MOST_FIELDS];
    int has_reserved;
} parser;

static position skip_spaces(position at) {
    while (*at == ' ' || *at == '\t' || *at == '\r') at++;
    return at;
}

static position skip_word(position at, const char *word) {
    for (; *word; word++, at++)
        if (*at != (uint8_t)*word) return NULL;
    return at;
}

static position skip_digits(position at) {
    const position start = at;
    while (*at >= '0' && *at <= '9') at++;
    return at == start ? NULL : at;
}

static position skip_number(position at) {
    at += *at == '-';
    if (*at == 'I') return skip_word(at, "Infinity");
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.') at = skip_digits(at + 1);
    if (at && (*at | 0x20) == 'e') at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

/* Returns the value of four hexadecimal digits, or -1. */
static int32_t hex_value(position at) {
    int32_t value = 0;
    for (int i = 0; i < 4; i++) {
        const int digit = at[i] - '0', letter = (at[i] | 0x20) - 'a';
        if (digit >= 0 && digit < 10) value = value * 16 + digit;
        else if (letter >= 0 && letter < 6) value = value * 16 + 10 + letter;
        else return -1;
    }
    return value;
}

/* Returns what the letter after a backslash stands for, or 0. */
static uint8_t escaped(uint8_t letter) {
    static const uint8_t meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                          ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    return meanings[letter];
}

/* Passes a character of several bytes, by table 3-7 of the Unicode standard. */
static position skip_wide_character(position at) {
    const uint8_t first = at[0];
    if (first < 0xC2 || first > 0xF4) return NULL;
    const uint8_t least = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    const uint8_t most = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < least || at[1] > most) return NULL;
    if (first < 0xE0) return at + 2;
    if ((at[2] & 0xC0) != 0x80) return NULL;
    if (first < 0xF0) return at + 3;
    return (at[3] & 0xC0) == 0x80 ? at + 4 : NULL;
}

static int is_plain(uint8_t byte) { return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\'; }

/* Does `is_plain` for eight bytes. Each subtraction sets the top bit of a byte that was below its operand. */
static int are_plain(position at) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, at, sizeof word);
    const uint64_t quotes = (word ^ ones * '"') - ones, backslashes = (word ^ ones * '\\') - ones;
    return !((word | (word - ones * ' ') | quotes | backslashes) & ones * 0x80);
}

static position skip_string(position at, position line_end) {
    for (at++; at;) {
        while (line_end - at >= 8 && are_plain(at)) at += 8;
        while (is_plain(*at)) at++;
        if (*at == '"') return at + 1;
        if (*at < ' ') return NULL;
        if (*at != '\\')
            do at = skip_wide_character(at);
            while (at && *at >= 0x80);
        else if (at[1] == 'u') at = hex_value(at + 2) < 0 ? NULL : at + 6;
        else at = escaped(at[1]) ? at + 2 : NULL;
    }
    return NULL;
}

/* Writes what an escape in a valid string stands for, and moves past it. A lone surrogate is written as if it
 * were a character, as Python's "surrogatepass" does. */
static uint8_t *write_escape(uint8_t *out, position *at) {
    const uint8_t letter = (*at)[1];
    *at += 2;
    if (letter != 'u') return *out = escaped(letter), out + 1;
    uint32_t code = (uint32_t)hex_value(*at);
    *at += 4;
    if (code >> 10 == 0xD800 >> 10 && skip_word(*at, "\\u")) {
        const uint32_t low = (uint32_t)hex_value(*at + 2);
        if (low >> 10 == 0xDC00 >> 10) code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF)), *at += 6;
    }
    static const uint8_t marks[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (uint8_t)(marks[more] | code >> 6 * more);
    while (more--) *out++ = (uint8_t)(0x80 | (code >> 6 * more & 0x3F));
    return out;
}

/* Writes what lies between the quotes of a valid string. */
static uint8_t *write_string(uint8_t *out, position at, position end) {
    while (at < end) {
        if (*at == '\\') {
            out = write_escape(out, &at);
            continue;
        }
        const position escape = memchr(at, '\\', (size_t)(end - at));
        const size_t size = (size_t)((escape ? escape : end) - at);
        memcpy(out, at, size);
        out += size, at += size;
    }
    return out;
}

static uint8_t lower(uint8_t byte) { return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte; }

/* Compares what lies between the quotes of a valid string with a name. */
static int is_name(position at, position end, fm_json_name name, int in_any_case) {
    size_t n = 0;
    while (at < end) {
        uint8_t bytes[4], *last = bytes;
        if (*at == '\\') last = write_escape(bytes, &at);
        else *last++ = *at++;
        for (const uint8_t *byte = bytes; byte < last; byte++, n++) {
            if (n == name.size) return 0;
            if (in_any_case ? lower(*byte) != lower(name.bytes[n]) : *byte != name.bytes[n]) return 0;
        }
    }
    return n == name.size;
}

static position skip_value(parser *row, position at, size_t depth, uint64_t sought);

/* Passes a key and its value. `sought` has a bit for each field that the keys so far lead towards. */
static position skip_member(parser *row, position at, size_t depth, uint64_t sought) {
    const fm_json_query *query = row->query;
    const position key = at + 1;
    if (*at != '"' || !(at = skip_string(at, row->line_end))) return NULL;
    for (size_t n = 0; !depth && n < query->n_reserved; n++)
        row->has_reserved |= is_name(key, at - 1, query->reserved[n], 1);
    uint64_t here = 0, further = 0;
    for (uint64_t left = sought; left; left &= left - 1) {
        const int n = __builtin_ctzll(left);
        if (!is_name(key, at - 1, query->fields[n].keys[depth], 0)) continue;
        row->values[n] = NULL; /* An earlier key of this name no longer counts. */
        *(query->fields[n].n_keys == depth + 1 ? &here : &further) |= (uint64_t)1 << n;
    }
    if (*(at = skip_spaces(at)) != ':') return NULL;
    const position value = skip_spaces(at + 1);
    at = skip_value(row, value, depth + 1, further);
    for (; here; here &= here - 1) {
        const int n = __builtin_ctzll(here);
        row->values[n] = value, row->value_ends[n] = at;
    }
    return at;
}

static position skip_container(parser *row, position at, size_t depth, uint64_t sought) {
    const uint8_t closing = *at == '{' ? '}' : ']';
    if (depth == FM_JSON_DEEPEST) return NULL;
    if (*(at = skip_spaces(at + 1)) == closing) return at + 1;
    for (;; at = skip_spaces(at + 1)) {
        at = closing == '}' ? skip_member(row, at, depth, sought) : skip_value(row, at, depth + 1, 0);
        if (!at) return NULL;
        if (*(at = skip_spaces(at)) != ',') return *at == closing ? at + 1 : NULL;
    }
}

static position skip_value(parser *row, position at, size_t depth, uint64_t sought) {
    switch (*at) {
    case '"': return skip_string(at, row->line_end);
    case '{':
    case '[': return skip_container(row, at, depth, sought);
    case 't': return skip_word(at, "true");
    case 'f': return skip_word(at, "false");
    case 'n': return skip_word(at, "null");
    case 'N': return skip_word(at, "NaN");
    default: return skip_number(at);
    }
}

/* Returns the bytes of the character here if str.strip takes it for a space, or else 0. */
static size_t space_size(position at) {
    if (*at < 0x80) return (*at >= '\t' && *at <= '\r') || (*at >= 0x1C && *at <= ' ');
    if (*at == 0xC2) return at[1] == 0x85 || at[1] == 0xA0 ? 2 : 0;
    if (*at < 0xE1 || *at > 0xE3) return 0;
    const int code = (*at & 0xF) << 12 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F);
    const int is_space = code == 0x1680 || (code >= 0x2000 && code <= 0x200A) || code == 0x2028 ||
                         code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
    return is_space ? 3 : 0;
}

/* Strips whole characters in place, and returns their new end. */
static uint8_t *strip(uint8_t *text, uint8_t *end) {
    uint8_t *start = text;
    while (start < end && space_size(start)) start += space_size(start);
    while (end > start) {
        uint8_t *last = end - 1;
        while ((*last & 0xC0) == 0x80) last--;
        if (!space_size(last)) break;
        end = last;
    }
    if (start > text) memmove(text, start, (size_t)(end - start));
    return text + (end - start);
}

/* Writes the text of a valid row, and moves `*out` past it. */
static fm_json_state write_text(uint8_t **out, const parser *row) {
    fm_json_state state = row->has_reserved ? FM_JSON_RESERVED : FM_JSON_GOOD;
    for (size_t n = 0; n < row->query->n_fields; n++) {
        const position value = row->values[n];
        if (n) *(*out)++ = '\n';
        if (!value) state = FM_MAX(state, FM_JSON_ABSENT);
        else if (*value == '"') *out = strip(*out, write_string(*out, value + 1, row->value_ends[n] - 1));
        else if (*value != 'n') state = FM_JSON_NOT_TEXT;
    }
    return state;
}

static position skip_spaces_and_marks(position at) {
    while (skip_word(at = skip_spaces(at), "\xEF\xBB\xBF")) at += 3;
    return at;
}

static int add_row(fm_json_rows *found, fm_json_row row) {
    fm_json_row *rows = fm_reserve(&found->rows, (found->n_rows + 1) * sizeof row);
    if (!rows) return -1;
    rows[found->n_rows++] = row;
    return 0;
}

int fm_json_read_rows(fm_json_rows *found, const fm_json_query *query, const uint8_t *block, size_t size) {
    const uint64_t all_fields = ~(uint64_t)0 >> (FM_JSON_MOST_FIELDS - query->n_fields);
    parser row = {.query = query};
    uint8_t *out = found->texts;
    for (position line = block; line < block + size; line = row.line_end + 1) {
        row.line_end = memchr(line, '\n', (size_t)(block + size - line));
        const int64_t number = (int64_t)found->n_lines++;
        const size_t rows_before = found->n_rows;
        uint8_t *const out_before = out;
        for (position at = line, end; (at = skip_spaces_and_marks(at)) < row.line_end; at = end) {
            memset(row.values, 0, query->n_fields * sizeof *row.values);
            row.has_reserved = 0;
            fm_json_state state = FM_JSON_INVALID;
            if (*at == '{' && (end = skip_container(&row, at, 0, all_fields))) state = write_text(&out, &row);
            else at = line, end = row.line_end, found->n_rows = rows_before, out = out_before;
            if (add_row(found, (fm_json_row){at - block, end - block, out - found->texts, number, state})) return -1;
        }
    }
    return 0;
}

uint8_t *fm_json_copy_row(uint8_t *out, const uint8_t *block, const fm_json_row *row, const uint8_t *members,
                          size_t size) {
    const size_t before_brace = (size_t)(row->end - row->start - 1);
    memcpy(out, block + row->start, before_brace);
    out += before_brace;
    if (*skip_spaces(block + row->start + 1) != '}') *out++ = ',', *out++ = ' ';
    memcpy(out, members, size);
    out += size;
    *out++ = '}', *out++ = '\n';
    return out;
}
