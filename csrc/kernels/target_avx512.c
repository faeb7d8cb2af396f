#include "compiler.h"
#include "kernels/kernels.h"

#if defined(FM_X86_64)
/* System headers come first, so that only the kernels are compiled for AVX-512. */
#include <immintrin.h>
#include <math.h>
#include <string.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,fma,prfchw"))), apply_to = function)
#else
#pragma GCC target("avx512f,fma,prfchw")
#endif

#include "simd/avx512.h"

#include "kernels/all.inc"

#if defined(__clang__)
#pragma clang attribute pop
#endif

const fm_kernels fm_kernels_avx512 = FM_KERNEL_TABLE("avx512");
#endif
