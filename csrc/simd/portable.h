/* The vector vocabulary, four floats wide, in the compiler's generic vectors: they become
 * SSE2 on any x86-64 and NEON on 64-bit Arm. Every target defines these same names. */
#include <stdint.h>
#include <string.h>

#include "compiler.h"

#define VEC_WIDTH 4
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
FM_INLINE void vec_store(float *p, vec v) { memcpy(p, &v, sizeof v); }
FM_INLINE vec vec_set(float x) { return (vec){x, x, x, x}; }

FM_INLINE vec vec_add(vec a, vec b) { return a + b; }
FM_INLINE vec vec_sub(vec a, vec b) { return a - b; }
FM_INLINE vec vec_mul(vec a, vec b) { return a * b; }
FM_INLINE vec vec_div(vec a, vec b) { return a / b; }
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
