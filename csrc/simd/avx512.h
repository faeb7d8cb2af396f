/* The vector vocabulary on AVX-512F. portable.h says what each name means. */
#include <immintrin.h>
#include <stdint.h>

#include "compiler.h"

#define VEC_WIDTH 16
#define VEC_REGISTERS 32
typedef __m512 vec;

FM_INLINE vec vec_load(const float *p) { return _mm512_loadu_ps(p); }
FM_INLINE vec vec_load_once(const float *p) {
    vec v = vec_load(p);
    __asm__("" : "+v"(v));
    return v;
}
FM_INLINE vec vec_from_bytes(const uint8_t *p, int shift, int mask) {
    const __m512i wide = _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)p));
    return _mm512_cvtepi32_ps(_mm512_and_si512(_mm512_srli_epi32(wide, (unsigned)shift), _mm512_set1_epi32(mask)));
}
FM_INLINE void vec_store_bytes(uint8_t *p, vec v) {
    _mm_storeu_si128((__m128i *)p, _mm512_cvtepi32_epi8(_mm512_cvttps_epi32(v)));
}
FM_INLINE void vec_store(float *p, vec v) { _mm512_storeu_ps(p, v); }
FM_INLINE __mmask16 first_lanes(size_t n) { return (__mmask16)((1u << n) - 1); }
FM_INLINE vec vec_load_first(const float *p, size_t n) { return _mm512_maskz_loadu_ps(first_lanes(n), p); }
FM_INLINE void vec_store_first(float *p, vec v, size_t n) { _mm512_mask_storeu_ps(p, first_lanes(n), v); }
FM_INLINE vec vec_set(float x) { return _mm512_set1_ps(x); }
FM_INLINE float vec_first(vec a) { return a[0]; }

FM_INLINE vec vec_add(vec a, vec b) { return _mm512_add_ps(a, b); }
FM_INLINE vec vec_sub(vec a, vec b) { return _mm512_sub_ps(a, b); }
FM_INLINE vec vec_mul(vec a, vec b) { return _mm512_mul_ps(a, b); }
FM_INLINE vec vec_div(vec a, vec b) { return _mm512_div_ps(a, b); }
FM_INLINE vec vec_sqrt(vec a) { return _mm512_sqrt_ps(a); }
FM_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }

FM_INLINE vec vec_if_greater(vec a, vec b, vec yes, vec no) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ), no, yes);
}
FM_INLINE vec vec_max(vec a, vec b) { return _mm512_max_ps(a, b); }

FM_INLINE vec vec_shift_to_exponent(vec a) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a), 23));
}

FM_INLINE void vec_store_sums(float *out, vec a, vec b, vec c, vec d) {
    vec ab = _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
    vec cd = _mm512_add_ps(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
    vec all = _mm512_add_ps(_mm512_shuffle_ps(ab, cd, 0x44), _mm512_shuffle_ps(ab, cd, 0xEE));
    __m256 half = _mm512_castps512_ps256(_mm512_add_ps(all, _mm512_shuffle_f32x4(all, all, 0x4E)));
    _mm_storeu_ps(out, _mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1)));
}

/* Interleaving the two halves of the rows four times moves every element to its mirror image. */
FM_INLINE void vec_transpose(vec rows[16]) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    FM_UNROLL for (int round = 0; round < 4; round++) {
        vec next[16];
        FM_UNROLL for (int k = 0; k < 8; k++) {
            next[2 * k] = _mm512_permutex2var_ps(rows[k], low, rows[k + 8]);
            next[2 * k + 1] = _mm512_permutex2var_ps(rows[k], high, rows[k + 8]);
        }
        FM_UNROLL for (int k = 0; k < 16; k++) rows[k] = next[k];
    }
}

FM_INLINE float vec_sum(vec a) { return _mm512_reduce_add_ps(a); }
/* Plain loads, for the reason that avx2.h gives. */
FM_INLINE vec vec_gather(const float *base, const size_t *at) {
    return (vec){base[at[0]],  base[at[1]],  base[at[2]],  base[at[3]], base[at[4]],  base[at[5]],
                 base[at[6]],  base[at[7]],  base[at[8]],  base[at[9]], base[at[10]], base[at[11]],
                 base[at[12]], base[at[13]], base[at[14]], base[at[15]]};
}

#define DVEC_WIDTH 8
typedef __m512d dvec;

FM_INLINE dvec dvec_load(const double *p) { return _mm512_loadu_pd(p); }
FM_INLINE dvec dvec_from_floats(const float *p) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
FM_INLINE void dvec_store(double *p, dvec v) { _mm512_storeu_pd(p, v); }
FM_INLINE dvec dvec_set(double x) { return _mm512_set1_pd(x); }
FM_INLINE dvec dvec_fma(dvec a, dvec b, dvec c) { return _mm512_fmadd_pd(a, b, c); }
FM_INLINE double dvec_sum(dvec a) { return _mm512_reduce_add_pd(a); }
FM_INLINE dvec dvec_gather(const double *base, const size_t *at) {
    return (dvec){base[at[0]], base[at[1]], base[at[2]], base[at[3]],
                  base[at[4]], base[at[5]], base[at[6]], base[at[7]]};
}
