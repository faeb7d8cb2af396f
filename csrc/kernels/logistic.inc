/* The sigmoid, the softmax and their losses, a vector at a time. */
#include <math.h>

/* e^x for x <= 0, within a few units in the last place, and exactly 1 at 0. */
FM_INLINE vec vec_exp_negative(vec x) {
    x = vec_max(vec_set(-87.0f), x);
    /* Adding 1.5 * 2^23 rounds to an integer k; the 127 makes the low bits 2^k's exponent. */
    const vec rounder = vec_set(12582912.0f + 127.0f);
    vec shifted = vec_fma(x, vec_set(1.44269504f), rounder);
    vec r = vec_fma(vec_sub(shifted, rounder), vec_set(-0.693147181f), x);
    vec series = vec_fma(r, vec_set(1.0f / 720), vec_set(1.0f / 120));
    series = vec_fma(r, series, vec_set(1.0f / 24));
    series = vec_fma(r, series, vec_set(1.0f / 6));
    series = vec_fma(r, series, vec_set(0.5f));
    series = vec_fma(r, series, vec_set(1.0f));
    series = vec_fma(r, series, vec_set(1.0f));
    return vec_mul(series, vec_shift_to_exponent(shifted));
}

/* A running sum of softplus(x) = max(x, 0) + log(1 + e^-|x|). The logarithms' arguments are
 * multiplied instead, so that one logarithm serves many terms. */
typedef struct {
    vec linear, product;
    int pending;
    double total;
} softplus_sum;

/* Each factor is at most 2, and float32 holds 2^127. */
#define SOFTPLUS_MAX_PENDING 120

FM_INLINE softplus_sum softplus_start(void) {
    return (softplus_sum){vec_set(0), vec_set(1), 0, 0};
}

static double softplus_total(softplus_sum *sum) {
    float linear[VEC_WIDTH], product[VEC_WIDTH];
    vec_store(linear, sum->linear);
    vec_store(product, sum->product);
    double total = sum->total;
    for (int k = 0; k < VEC_WIDTH; k++) total += (double)linear[k] + log((double)product[k]);
    *sum = softplus_start();
    return sum->total = total;
}

/* Returns sigmoid(x), the derivative of softplus(x), which it adds to the sum. */
FM_INLINE vec sigmoid_with_loss(softplus_sum *sum, vec x) {
    const vec zero = vec_set(0), one = vec_set(1);
    vec positive_part = vec_max(zero, x); /* keeps a NaN, so the loss shows it */
    vec small = vec_exp_negative(vec_fma(positive_part, vec_set(-2), x));
    vec denominator = vec_add(one, small);
    sum->linear = vec_add(sum->linear, positive_part);
    sum->product = vec_mul(sum->product, denominator);
    sum->pending++;
    return vec_div(vec_if_greater(x, zero, one, small), denominator);
}

FM_INLINE float largest(const float *values, size_t n) {
    vec tops = vec_set(values[0]);
    size_t c = 0;
    for (; c + VEC_WIDTH <= n; c += VEC_WIDTH) tops = vec_max(tops, vec_load(values + c));
    float lanes[VEC_WIDTH], top = values[0];
    vec_store(lanes, tops);
    for (int k = 0; k < VEC_WIDTH; k++) top = FM_MAX(top, lanes[k]);
    for (; c < n; c++) top = FM_MAX(top, values[c]);
    return top;
}

/* Returns -log softmax(scores)[label], and writes `factor` times its gradient to `delta`, which may
 * be `scores`. Both are padded to whole vectors. */
static double softmax_loss(float *delta, const float *scores, size_t width, size_t label, float factor) {
    const size_t padded = (width + VEC_WIDTH - 1) / VEC_WIDTH * VEC_WIDTH;
    const float labelled = scores[label], top = largest(scores, width);
    for (size_t c = 0; c < padded; c += VEC_WIDTH)
        vec_store(delta + c, vec_exp_negative(vec_sub(vec_load(scores + c), vec_set(top))));
    for (size_t c = width; c < padded; c++) delta[c] = 0;
    /* The label's own term is kept apart, so that a small loss keeps its precision. */
    const double own = delta[label];
    delta[label] = 0;
    vec sums = vec_set(0);
    for (size_t c = 0; c < padded; c += VEC_WIDTH) sums = vec_add(sums, vec_load(delta + c));
    const double others = vec_sum(sums);
    const float share = (float)(factor / (own + others));
    for (size_t c = 0; c < padded; c += VEC_WIDTH)
        vec_store(delta + c, vec_mul(vec_load(delta + c), vec_set(share)));
    delta[label] = -(float)others * share;
    return log(own + others) + ((double)top - labelled);
}
