/* Keeps some values of a list, where a branch on each would be mispredicted. */
#ifndef FM_KERNELS_COMPACT_H
#define FM_KERNELS_COMPACT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "compiler.h"

/* Copies the values whose flag is 1, and returns how many. The other flags must be 0. `out` has room
 * for `count` values, and may be `values`.
 *
 * A processor may hold a load back until it knows where all earlier stores go. So eight values are
 * loaded before any is stored, and their places come from one product. */
FM_INLINE size_t fm_compact(uint32_t *out, const uint32_t *values, const uint8_t *flags, size_t count) {
    size_t kept = 0, i = 0;
    for (; i + 8 <= count; i += 8) {
        uint64_t pairs[4], sums;
        FM_UNROLL for (size_t k = 0; k < 4; k++) memcpy(pairs + k, values + i + 2 * k, sizeof *pairs);
        memcpy(&sums, flags + i, sizeof sums);
        sums *= 0x0101010101010101u; /* each byte now counts the flags up to its own */
        FM_UNROLL for (size_t k = 0; k < 8; k++)
            out[kept + (sums << 8 >> 8 * k & 255)] = (uint32_t)(pairs[k / 2] >> k % 2 * 32);
        kept += sums >> 56;
    }
    for (; i < count; i++) {
        out[kept] = values[i];
        kept += flags[i];
    }
    return kept;
}

#endif
