/* Memory that grows on demand. All zeros is an empty buffer. */
#ifndef FM_BUFFER_H
#define FM_BUFFER_H

#include <stdlib.h>

typedef struct {
    void *data;
    size_t capacity;
} fm_buffer;

/* Returns the data, with room for `bytes`, or NULL (contents kept) when out of memory. */
static inline void *fm_reserve(fm_buffer *buffer, size_t bytes) {
    if (bytes > buffer->capacity || !buffer->data) {
        const size_t capacity = bytes + bytes / 2 + 64;
        void *data = realloc(buffer->data, capacity);
        if (!data) return NULL;
        *buffer = (fm_buffer){data, capacity};
    }
    return buffer->data;
}

/* Gives back the room past `bytes`. */
static inline void fm_shrink(fm_buffer *buffer, size_t bytes) {
    void *data = bytes + 1 < buffer->capacity ? realloc(buffer->data, bytes + 1) : NULL;
    if (data) *buffer = (fm_buffer){data, bytes + 1};
}

static inline void fm_release(fm_buffer *buffer) {
    free(buffer->data);
    *buffer = (fm_buffer){NULL, 0};
}

/* As calloc, on huge pages if it is large: visited at random, small ones would miss the TLB. */
void *fm_zeros(size_t bytes);

#endif
