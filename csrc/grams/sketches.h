/* Sketches that tell near copies of a text (one permutation hashing: Li, Owen and Zhang 2012).
 *
 * A text is the set of its runs of eight bytes, without its spaces and the case of A to Z. In a text
 * that is mostly words, all words with a digit count as the same one, since copies often differ only
 * in an id or a date. Each run's hash falls into one slot, which keeps the least. The fraction of
 * slots in which two sketches agree then estimates the Jaccard similarity of the texts. An empty
 * slot is 0. */
#ifndef FM_GRAMS_SKETCHES_H
#define FM_GRAMS_SKETCHES_H

#include <stddef.h>
#include <stdint.h>

#define FM_SKETCH_SIZE 32

void fm_sketch(uint16_t *sketch, const uint8_t *text, size_t size);

#endif
