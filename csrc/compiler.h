/* The compiler extensions that the C code relies on (GCC, Clang and clang-cl). */
#ifndef FM_COMPILER_H
#define FM_COMPILER_H

#if !defined(__GNUC__) && !defined(__clang__)
#error "fastmlp needs GCC, Clang or clang-cl"
#endif
/* Older ones hide the intrinsics that the command line does not ask for. */
#if defined(_MSC_VER) && __clang_major__ < 19
#error "fastmlp needs clang-cl 19 or later"
#endif

#if defined(__x86_64__) || defined(_M_X64)
#define FM_X86_64
#elif defined(__aarch64__) || defined(_M_ARM64)
#define FM_ARM_64
#endif

/* For functions whose size arguments must become constants at each call. */
#define FM_INLINE static inline __attribute__((always_inline))
/* For loops of a few turns. Given a count, Clang would unroll before it knows how many. */
#if defined(__clang__)
#define FM_UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define FM_UNROLL _Pragma("GCC unroll 16")
#endif
/* The same code unexpanded, which sanitizers compile many times sooner. */
#ifdef FM_SMALL_CODE
#undef FM_INLINE
#undef FM_UNROLL
#define FM_INLINE static inline
#define FM_UNROLL
#endif
#define FM_LIKELY(x) __builtin_expect(!!(x), 1)
#define FM_PREFETCH(address) __builtin_prefetch(address)
#define FM_PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)

/* Floats in a cache line. Threads never share a line of rows that are padded to whole lines. */
#define FM_LINE_FLOATS 16

#define FM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FM_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
