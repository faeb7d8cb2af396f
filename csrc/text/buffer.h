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

static inline void fm_release(fm_buffer *buffer) {
    free(buffer->data);
    *buffer = (fm_buffer){NULL, 0};
}

#endif
