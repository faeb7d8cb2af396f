/* The vector vocabulary on AVX2 with FMA. portable.h says what each name means. */
#include <immintrin.h>

#include "compiler.h"

#define VEC_WIDTH 8
typedef __m256 vec;

FM_INLINE vec vec_load(const float *p) { return _mm256_loadu_ps(p); }
FM_INLINE vec vec_load_once(const float *p) {
    vec v = vec_load(p);
    __asm__("" : "+x"(v));
    return v;
}
FM_INLINE void vec_store(float *p, vec v) { _mm256_storeu_ps(p, v); }
FM_INLINE vec vec_set(float x) { return _mm256_set1_ps(x); }

FM_INLINE vec vec_add(vec a, vec b) { return _mm256_add_ps(a, b); }
FM_INLINE vec vec_sub(vec a, vec b) { return _mm256_sub_ps(a, b); }
FM_INLINE vec vec_mul(vec a, vec b) { return _mm256_mul_ps(a, b); }
FM_INLINE vec vec_div(vec a, vec b) { return _mm256_div_ps(a, b); }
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
