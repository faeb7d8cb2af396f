/* The vector vocabulary on AVX2 with FMA. portable.h says what each name means. */
#include <immintrin.h>
#include <stdint.h>

#include "compiler.h"

#define VEC_WIDTH 8
#define VEC_REGISTERS 16
typedef __m256 vec;

FM_INLINE vec vec_load(const float *p) { return _mm256_loadu_ps(p); }
FM_INLINE vec vec_load_once(const float *p) {
    vec v = vec_load(p);
    __asm__("" : "+x"(v));
    return v;
}
FM_INLINE vec vec_from_bytes(const uint8_t *p, int shift, int mask) {
    const __m256i wide = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p));
    return _mm256_cvtepi32_ps(_mm256_and_si256(_mm256_srli_epi32(wide, shift), _mm256_set1_epi32(mask)));
}
FM_INLINE void vec_store_bytes(uint8_t *p, vec v) {
    const __m256i whole = _mm256_cvttps_epi32(v);
    const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    _mm_storel_epi64((__m128i *)p, _mm_packus_epi16(shorts, shorts));
}
FM_INLINE void vec_store(float *p, vec v) { _mm256_storeu_ps(p, v); }
FM_INLINE __m256i first_lanes(size_t n) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
FM_INLINE vec vec_load_first(const float *p, size_t n) {
    if (__builtin_constant_p(n) && n == 4) return _mm256_zextps128_ps256(_mm_loadu_ps(p));
    return _mm256_maskload_ps(p, first_lanes(n));
}
/* In pieces: the masked store is microcoded on AMD. */
FM_INLINE void vec_store_first(float *p, vec v, size_t n) {
    __m128 rest = _mm256_castps256_ps128(v);
    if (n & 4) _mm_storeu_ps(p, rest), rest = _mm256_extractf128_ps(v, 1), p += 4;
    if (n & 2) _mm_storeu_si64(p, _mm_castps_si128(rest)), rest = _mm_movehl_ps(rest, rest), p += 2;
    if (n & 1) _mm_store_ss(p, rest);
}
FM_INLINE vec vec_set(float x) { return _mm256_set1_ps(x); }
FM_INLINE float vec_first(vec a) { return _mm256_cvtss_f32(a); }

FM_INLINE vec vec_add(vec a, vec b) { return _mm256_add_ps(a, b); }
FM_INLINE vec vec_sub(vec a, vec b) { return _mm256_sub_ps(a, b); }
FM_INLINE vec vec_mul(vec a, vec b) { return _mm256_mul_ps(a, b); }
FM_INLINE vec vec_div(vec a, vec b) { return _mm256_div_ps(a, b); }
FM_INLINE vec vec_sqrt(vec a) { return _mm256_sqrt_ps(a); }
FM_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }

FM_INLINE vec vec_if_greater(vec a, vec b, vec yes, vec no) {
    return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_GT_OQ));
}
FM_INLINE vec vec_max(vec a, vec b) { return _mm256_max_ps(a, b); }

FM_INLINE vec vec_shift_to_exponent(vec a) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a), 23));
}

FM_INLINE void vec_store_sums(float *out, vec a, vec b, vec c, vec d) {
    /* Shuffles and adds: horizontal-add instructions are microcoded on AMD. */
    vec ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
    vec cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
    vec all = _mm256_add_ps(_mm256_shuffle_ps(ab, cd, 0x44), _mm256_shuffle_ps(ab, cd, 0xEE));
    _mm_storeu_ps(out, _mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1)));
}

FM_INLINE void vec_transpose(vec rows[8]) {
    vec pairs[8], fours[8];
    FM_UNROLL for (int k = 0; k < 8; k += 2) {
        pairs[k] = _mm256_unpacklo_ps(rows[k], rows[k + 1]);
        pairs[k + 1] = _mm256_unpackhi_ps(rows[k], rows[k + 1]);
    }
    FM_UNROLL for (int k = 0; k < 8; k += 2) {
        const int from = k / 4 * 4 + k / 2 % 2;
        fours[k] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
        fours[k + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xEE);
    }
    FM_UNROLL for (int k = 0; k < 4; k++) {
        rows[k] = _mm256_permute2f128_ps(fours[k], fours[k + 4], 0x20);
        rows[k + 4] = _mm256_permute2f128_ps(fours[k], fours[k + 4], 0x31);
    }
}

FM_INLINE float vec_sum(vec a) {
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    return (half[0] + half[2]) + (half[1] + half[3]);
}
/* Plain loads: the gather instruction is slow on AMD, and on Intel with current microcode. */
FM_INLINE vec vec_gather(const float *base, const size_t *at) {
    return _mm256_setr_ps(base[at[0]], base[at[1]], base[at[2]], base[at[3]], base[at[4]],
                          base[at[5]], base[at[6]], base[at[7]]);
}

#define DVEC_WIDTH 4
typedef __m256d dvec;

FM_INLINE dvec dvec_load(const double *p) { return _mm256_loadu_pd(p); }
FM_INLINE dvec dvec_from_floats(const float *p) { return _mm256_cvtps_pd(_mm_loadu_ps(p)); }
FM_INLINE void dvec_store(double *p, dvec v) { _mm256_storeu_pd(p, v); }
FM_INLINE dvec dvec_set(double x) { return _mm256_set1_pd(x); }
FM_INLINE dvec dvec_fma(dvec a, dvec b, dvec c) { return _mm256_fmadd_pd(a, b, c); }
FM_INLINE double dvec_sum(dvec a) {
    __m128d half = _mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return half[0] + half[1];
}
FM_INLINE dvec dvec_gather(const double *base, const size_t *at) {
    return _mm256_setr_pd(base[at[0]], base[at[1]], base[at[2]], base[at[3]]);
}
