#include "compiler.h"
#include "kernels/kernels.h"

#if defined(FM_ARM_64)
#include "simd/neon.h"

#include "kernels/all.inc"

const fm_kernels fm_kernels_neon = FM_KERNEL_TABLE("neon");
#endif
