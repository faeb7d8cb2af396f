#include "compiler.h"
#include "kernels/kernels.h"

extern const fm_kernels fm_kernels_portable, fm_kernels_avx2, fm_kernels_avx512, fm_kernels_neon;

#if defined(FM_X86_64)
#include <cpuid.h>

/* Returns 0, 1 with AVX2 and FMA, or 2 with AVX-512 too. The builtin that tells this needs a runtime
 * library that Visual Studio's linker does not add. */
static int vector_level(void) {
    const unsigned needed = bit_OSXSAVE | bit_AVX | bit_FMA, ymm_state = 0x06, zmm_state = 0xE6;
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & needed) != needed) return 0;
    /* The operating system must save the wide registers. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & ymm_state) != ymm_state || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2)) return 0;
    return (saved & zmm_state) == zmm_state && (b & bit_AVX512F) ? 2 : 1;
}
#endif

size_t fm_usable_targets(const fm_kernels *targets[FM_MAX_TARGETS]) {
    size_t count = 0;
    targets[count++] = &fm_kernels_portable;
#if defined(FM_X86_64)
    const int level = vector_level();
    if (level >= 1) targets[count++] = &fm_kernels_avx2;
    if (level >= 2) targets[count++] = &fm_kernels_avx512;
#elif defined(FM_ARM_64)
    targets[count++] = &fm_kernels_neon;
#endif
    return count;
}
