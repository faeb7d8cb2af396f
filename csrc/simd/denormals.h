/* Flushing denormals to zero on this thread: arithmetic on them is many times slower. */
#ifndef FM_DENORMALS_H
#define FM_DENORMALS_H

#include <stdint.h>

#include "compiler.h"

#if defined(FM_X86_64)
#include <xmmintrin.h>
#define FM_FLUSH_BITS 0x8040u
static inline uint64_t fm_float_mode(void) { return _mm_getcsr(); }
static inline void fm_set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(FM_ARM_64)
#define FM_FLUSH_BITS (1u << 24)
static inline uint64_t fm_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void fm_set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" ::"r"(mode)); }
#else
#define FM_FLUSH_BITS 0u
static inline uint64_t fm_float_mode(void) { return 0; }
static inline void fm_set_float_mode(uint64_t mode) { (void)mode; }
#endif

/* Returns the caller's mode, to be given back to fm_set_float_mode. */
static inline uint64_t fm_flush_denormals(void) {
    uint64_t mode = fm_float_mode();
    fm_set_float_mode(mode | FM_FLUSH_BITS);
    return mode;
}

#endif
