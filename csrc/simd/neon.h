/* The vector vocabulary on 64-bit Arm. portable.h says what each name means. */
#include <arm_neon.h>

#include "compiler.h"

#define VEC_WIDTH 4
#define VEC_REGISTERS 32
typedef float32x4_t vec;

FM_INLINE vec vec_load(const float *p) { return vld1q_f32(p); }
FM_INLINE vec vec_load_once(const float *p) { return vec_load(p); }
FM_INLINE vec vec_from_bytes(const uint8_t *p, int shift, int mask) {
    const int32x4_t wide = {p[0], p[1], p[2], p[3]};
    return vcvtq_f32_s32(wide >> shift & mask);
}
FM_INLINE void vec_store_bytes(uint8_t *p, vec v) {
    const int32x4_t whole = vcvtq_s32_f32(v);
    FM_UNROLL for (int k = 0; k < 4; k++) p[k] = (uint8_t)whole[k];
}
FM_INLINE void vec_store(float *p, vec v) { vst1q_f32(p, v); }
FM_INLINE vec vec_load_first(const float *p, size_t n) {
    return (vec){p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
}
FM_INLINE void vec_store_first(float *p, vec v, size_t n) {
    if (n & 2) vst1_f32(p, vget_low_f32(v));
    if (n & 1) p[n - 1] = n & 2 ? v[2] : v[0];
}
FM_INLINE vec vec_set(float x) { return vdupq_n_f32(x); }
FM_INLINE float vec_first(vec a) { return vgetq_lane_f32(a, 0); }

FM_INLINE vec vec_add(vec a, vec b) { return vaddq_f32(a, b); }
FM_INLINE vec vec_sub(vec a, vec b) { return vsubq_f32(a, b); }
FM_INLINE vec vec_mul(vec a, vec b) { return vmulq_f32(a, b); }
FM_INLINE vec vec_div(vec a, vec b) { return vdivq_f32(a, b); }
FM_INLINE vec vec_sqrt(vec a) { return vsqrtq_f32(a); }
FM_INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }

FM_INLINE vec vec_if_greater(vec a, vec b, vec yes, vec no) { return vbslq_f32(vcgtq_f32(a, b), yes, no); }
/* Neither of Arm's maximum instructions gives b where a is NaN and also where b is. */
FM_INLINE vec vec_max(vec a, vec b) { return vec_if_greater(a, b, a, b); }

FM_INLINE vec vec_shift_to_exponent(vec a) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(a), 23));
}

FM_INLINE void vec_store_sums(float *out, vec a, vec b, vec c, vec d) {
    vec_store(out, vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d)));
}

FM_INLINE void vec_transpose(vec rows[4]) {
    const float32x4x2_t even = vzipq_f32(rows[0], rows[2]), odd = vzipq_f32(rows[1], rows[3]);
    FM_UNROLL for (int k = 0; k < 2; k++) {
        rows[2 * k] = vzip1q_f32(even.val[k], odd.val[k]);
        rows[2 * k + 1] = vzip2q_f32(even.val[k], odd.val[k]);
    }
}

FM_INLINE float vec_sum(vec a) { return vaddvq_f32(a); }
FM_INLINE vec vec_gather(const float *base, const size_t *at) {
    return (vec){base[at[0]], base[at[1]], base[at[2]], base[at[3]]};
}

#define DVEC_WIDTH 2
typedef float64x2_t dvec;

FM_INLINE dvec dvec_load(const double *p) { return vld1q_f64(p); }
FM_INLINE dvec dvec_from_floats(const float *p) { return vcvt_f64_f32(vld1_f32(p)); }
FM_INLINE void dvec_store(double *p, dvec v) { vst1q_f64(p, v); }
FM_INLINE dvec dvec_set(double x) { return vdupq_n_f64(x); }
FM_INLINE dvec dvec_fma(dvec a, dvec b, dvec c) { return vfmaq_f64(c, a, b); }
FM_INLINE double dvec_sum(dvec a) { return vaddvq_f64(a); }
FM_INLINE dvec dvec_gather(const double *base, const size_t *at) {
    return (dvec){base[at[0]], base[at[1]]};
}
