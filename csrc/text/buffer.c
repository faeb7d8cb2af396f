#define _DEFAULT_SOURCE /* for madvise */
#include "text/buffer.h"

#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

#define HUGE_PAGE ((size_t)2 << 20)

void *fm_zeros(size_t bytes) {
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_PAGE) {
        const size_t rounded = (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
        void *data = aligned_alloc(HUGE_PAGE, rounded);
        if (!data) return NULL;
        madvise(data, rounded, MADV_HUGEPAGE);
        return memset(data, 0, bytes);
    }
#endif
    return calloc(bytes, 1);
}
