/* A 32-bit key for each word n-gram and character n-gram of a text.
 *
 * Saved models hold these keys in place of their terms, so the rules here never change. Text is
 * lowered and composed first. A word is a run of letters, numbers and underscores, or any one other
 * character but a space, with the marks and joiners that follow. Character n-grams lie within a run
 * of anything but spaces, which has a space put on either side.
 *
 * A text can also be read verbatim. It then keeps its case, and a line feed inside it is a character
 * like any other. Carriage returns are dropped, so that line ends of both kinds agree. */
#ifndef FM_GRAMS_KEYS_H
#define FM_GRAMS_KEYS_H

#include "kernels/kernels.h"
#include "text/tokenizer.h"

/* Zero it to begin with, and give it `kernels`. One thread uses it at a time. */
typedef struct {
    const fm_kernels *kernels;
    fm_tokenizer tokenizer;
    fm_buffer codes, words;
    size_t n_codes;
} fm_gram_reader;

/* Receives at most FM_KEYS_AT_ONCE keys. Returns 0, or -1 to stop. */
typedef int (*fm_key_sink)(void *context, const uint32_t *keys, size_t count);

/* Takes the text that the next two functions work on. Returns 0, or -1 when out of memory. */
int fm_read_text(fm_gram_reader *reader, const uint8_t *text, size_t size, int verbatim);

/* Gives the sink the key of each n-gram, as often as it occurs. Returns 0, or -1 if it stopped or
 * memory ran out. */
int fm_gram_keys(fm_gram_reader *reader, fm_gram_kind kind, fm_gram_lengths lengths,
                 fm_key_filter filter, fm_key_sink sink, void *context);

/* Writes the key of the one n-gram that is the whole text. Returns 0, or -1 when out of memory. */
int fm_whole_key(uint32_t *key, fm_gram_reader *reader, fm_gram_kind kind);

void fm_gram_reader_free(fm_gram_reader *reader);

#endif
