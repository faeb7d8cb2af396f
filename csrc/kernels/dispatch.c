#include "kernels/kernels.h"

extern const fm_kernels fm_kernels_portable, fm_kernels_avx2, fm_kernels_avx512, fm_kernels_neon;

size_t fm_usable_targets(const fm_kernels *targets[FM_MAX_TARGETS]) {
    size_t count = 0;
    targets[count++] = &fm_kernels_portable;
#if defined(__x86_64__)
    /* The builtin also checks that the OS saves the wide registers. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        targets[count++] = &fm_kernels_avx2;
    if (count == 2 && __builtin_cpu_supports("avx512f")) targets[count++] = &fm_kernels_avx512;
#elif defined(__aarch64__)
    targets[count++] = &fm_kernels_neon;
#endif
    return count;
}
