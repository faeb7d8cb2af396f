#include "kernels/kernels.h"
#include "simd/portable.h"

#include "kernels/all.inc"

const fm_kernels fm_kernels_portable = FM_KERNEL_TABLE("portable");
