/* The vector vocabulary, four floats wide, in the compiler's generic vectors: they become
 * SSE2 on any x86-64 and NEON on 64-bit Arm. Every target defines these same names. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "compiler.h"

#define VEC_WIDTH 4
/* How many vectors the kernels may count on holding at once: 16 or 32. */
#define VEC_REGISTERS 16
typedef float vec __attribute__((vector_size(16)));
typedef int32_t vec_bits __attribute__((vector_size(16)));

/* Loads and stores need no alignment. */
FM_INLINE vec vec_load(const float *p) {
    vec v;
    memcpy(&v, p, sizeof v);
    return v;
}
/* For a value with several uses, where a compiler might load it again for each. */
FM_INLINE vec vec_load_once(const float *p) { return vec_load(p); }
/* Each lane is p[k] >> shift & mask. */
FM_INLINE vec vec_from_bytes(const uint8_t *p, int shift, int mask) {
    return __builtin_convertvector((vec_bits){p[0], p[1], p[2], p[3]} >> shift & mask, vec);
}
/* p[k] is lane k without its fraction. Every lane must be at least 0 and under 256. */
FM_INLINE void vec_store_bytes(uint8_t *p, vec v) {
    const vec_bits whole = __builtin_convertvector(v, vec_bits);
    FM_UNROLL for (int k = 0; k < 4; k++) p[k] = (uint8_t)whole[k];
}
FM_INLINE void vec_store(float *p, vec v) { memcpy(p, &v, sizeof v); }
/* These touch only the first n floats, for 0 < n < VEC_WIDTH. The other lanes load as zero. */
FM_INLINE vec vec_load_first(const float *p, size_t n) {
    return (vec){p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
}
FM_INLINE void vec_store_first(float *p, vec v, size_t n) {
    p[0] = v[0];
    if (n > 1) p[1] = v[1];
    if (n > 2) p[2] = v[2];
}
FM_INLINE vec vec_set(float x) { return (vec){x, x, x, x}; }
FM_INLINE float vec_first(vec a) { return a[0]; }

FM_INLINE vec vec_add(vec a, vec b) { return a + b; }
FM_INLINE vec vec_sub(vec a, vec b) { return a - b; }
FM_INLINE vec vec_mul(vec a, vec b) { return a * b; }
FM_INLINE vec vec_div(vec a, vec b) { return a / b; }
FM_INLINE vec vec_sqrt(vec a) { return (vec){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])}; }
/* a * b + c */
FM_INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }

/* a > b ? yes : no */
FM_INLINE vec vec_if_greater(vec a, vec b, vec yes, vec no) {
    vec_bits mask = a > b;
    return (vec)((mask & (vec_bits)yes) | (~mask & (vec_bits)no));
}
/* Gives b where either is NaN. */
FM_INLINE vec vec_max(vec a, vec b) { return vec_if_greater(a, b, a, b); }

/* Moves the low nine bits of each lane into its sign and exponent. */
FM_INLINE vec vec_shift_to_exponent(vec a) {
    typedef uint32_t unsigned_bits __attribute__((vector_size(16)));
    return (vec)((unsigned_bits)a << 23);
}

/* out[0..3] = the sums of the lanes of a, b, c and d. */
FM_INLINE void vec_store_sums(float *out, vec a, vec b, vec c, vec d) {
    vec ab = (vec){a[0], b[0], a[1], b[1]} + (vec){a[2], b[2], a[3], b[3]};
    vec cd = (vec){c[0], d[0], c[1], d[1]} + (vec){c[2], d[2], c[3], d[3]};
    vec_store(out, (vec){ab[0], ab[1], cd[0], cd[1]} + (vec){ab[2], ab[3], cd[2], cd[3]});
}

/* Transposes a square of VEC_WIDTH vectors in place. */
FM_INLINE void vec_transpose(vec rows[4]) {
    const vec a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    FM_UNROLL for (int k = 0; k < 4; k++) rows[k] = (vec){a[k], b[k], c[k], d[k]};
}

FM_INLINE float vec_sum(vec a) { return (a[0] + a[2]) + (a[1] + a[3]); }
/* Lane k is base[at[k]]. */
FM_INLINE vec vec_gather(const float *base, const size_t *at) {
    return (vec){base[at[0]], base[at[1]], base[at[2]], base[at[3]]};
}

/* The part of the vocabulary that is also needed for doubles. */
#define DVEC_WIDTH 2
typedef double dvec __attribute__((vector_size(16)));

FM_INLINE dvec dvec_load(const double *p) { return (dvec){p[0], p[1]}; }
FM_INLINE dvec dvec_from_floats(const float *p) { return (dvec){p[0], p[1]}; }
FM_INLINE void dvec_store(double *p, dvec v) { memcpy(p, &v, sizeof v); }
FM_INLINE dvec dvec_set(double x) { return (dvec){x, x}; }
FM_INLINE dvec dvec_fma(dvec a, dvec b, dvec c) { return a * b + c; }
FM_INLINE double dvec_sum(dvec a) { return a[0] + a[1]; }
FM_INLINE dvec dvec_gather(const double *base, const size_t *at) {
    return (dvec){base[at[0]], base[at[1]]};
}
