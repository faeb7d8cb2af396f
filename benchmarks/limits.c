/* Loops that do nothing but multiply-add, read memory, or pass a cache line. limits.py compiles them
 * for this CPU. */
#include <stdatomic.h>
#include <stddef.h>

typedef float vec __attribute__((vector_size(4 * WIDTH), aligned(4)));

/* Enough independent sums to hide the latency, and few enough to stay in registers. */
#define SUMS 12

/* 2 * SUMS * WIDTH operations a round. */
float multiply_add(size_t rounds, float factor) {
    const vec a = (vec){0} + factor, b = a * a;
    vec sums[SUMS], total = {0};
    for (int k = 0; k < SUMS; k++) sums[k] = a * (float)k;
    for (size_t r = 0; r < rounds; r++)
        _Pragma("GCC unroll 12") for (int k = 0; k < SUMS; k++) sums[k] = sums[k] * a + b;
    for (int k = 0; k < SUMS; k++) total += sums[k];
    return total[0] + total[WIDTH - 1];
}

/* Four streams, which hardware prefetchers serve better than one. */
float read_all(const vec *values, size_t bytes) {
    const size_t n = bytes / sizeof(vec) / 4;
    vec total = {0};
    for (size_t i = 0; i < n; i++) total += values[i] + values[n + i] + values[2 * n + i] + values[3 * n + i];
    return total[0] + total[WIDTH - 1];
}

/* Two threads, on `side` 0 and 1, take turns to count up to `passes`, so each count passes the cache
 * line from one core to the other. */
void take_turns(atomic_size_t *count, size_t side, size_t passes) {
    for (size_t own = side; own < passes; own += 2) {
        while (atomic_load_explicit(count, memory_order_acquire) != own) {}
        atomic_store_explicit(count, own + 1, memory_order_release);
    }
}
