#include "kernels/kernels.h"

#if defined(__aarch64__)
#include "simd/neon.h"

#include "kernels/all.inc"

const fm_kernels fm_kernels_neon = FM_KERNEL_TABLE("neon");
#endif
