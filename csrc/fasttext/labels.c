#include "fasttext/labels.h"

#include <math.h>

#include "compiler.h"

/* fastText adds this to each probability before it takes the logarithm, and never takes it off. */
#define SMOOTHING 1e-5f

void fm_ft_build_tree(uint32_t *children, uint64_t *weights, uint32_t n) {
    /* Labels come by falling count and nodes are made lightest first, so both are sorted queues. */
    size_t labels_left = n, next_node = n;
    for (size_t node = n; node < 2 * (size_t)n - 1; node++) {
        weights[node] = 0;
        for (int side = 0; side < 2; side++) {
            const int take_label = labels_left && (next_node == node || weights[labels_left - 1] < weights[next_node]);
            const size_t child = take_label ? --labels_left : next_node++;
            weights[node] += weights[child];
            *children++ = (uint32_t)child;
        }
    }
}

/* The best k so far, as a heap with the worst first. Tabled sigmoids often tie, and the usual
 * bottom-up removal then keeps and orders the same labels as fastText does on Linux. */
typedef struct {
    fm_ft_answer *items;
    size_t size, k;
} heap;

static void rise(heap *best, size_t at, fm_ft_answer answer) {
    for (; at && best->items[(at - 1) / 2].score > answer.score; at = (at - 1) / 2)
        best->items[at] = best->items[(at - 1) / 2];
    best->items[at] = answer;
}

/* Moves the worst to just past the heap's new end. */
static void remove_worst(heap *best) {
    fm_ft_answer *items = best->items;
    const fm_ft_answer worst = items[0], last = items[--best->size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < best->size; at = child) {
        child += child + 1 < best->size && items[child + 1].score <= items[child].score;
        items[at] = items[child];
    }
    rise(best, at, last);
    items[best->size] = worst;
}

static int has_room(const heap *best, float score) { return best->size < best->k || score >= best->items[0].score; }

static void admit(heap *best, fm_ft_answer answer) {
    rise(best, best->size++, answer);
    if (best->size > best->k) remove_worst(best);
}

/* The stack is explicit, since a tree can be a chain. */
static int search_tree(heap *best, fm_ft_answer *stack, const fm_kernels *kernels, const fm_ft_outputs *outputs,
                       const float *vector, float threshold) {
    stack[0] = (fm_ft_answer){1, 2 * outputs->n_labels - 2};
    for (size_t depth = 1; depth;) {
        const fm_ft_answer node = stack[--depth];
        if (node.score < threshold + SMOOTHING || !has_room(best, node.score)) continue;
        if (node.label < outputs->n_labels) {
            admit(best, node);
            continue;
        }
        const size_t row = node.label - outputs->n_labels;
        float score;
        kernels->rows.dots(&score, outputs->rows + row * outputs->stride, 1, vector, outputs->stride);
        if (!isfinite(score)) return -1;
        const float right = 1 / (1 + expf(-score));
        /* The likelier side rules out most of the other. But among unlikely labels, SMOOTHING makes
         * the order of the search matter, so with more than one answer it is fastText's. */
        const size_t right_first = best->k == 1 && score > 0;
        const uint32_t *children = outputs->children + 2 * row;
        stack[depth + right_first] = (fm_ft_answer){node.score * (right + SMOOTHING), children[1]};
        stack[depth + !right_first] = (fm_ft_answer){node.score * (1 - right + SMOOTHING), children[0]};
        depth += 2;
    }
    return 0;
}

/* fastText reads its sigmoid from a table with 32 steps to the unit. */
static float stepped_sigmoid(float x) {
    if (fabsf(x) > 8) return x > 0;
    return 1 / (1 + expf(8 - (float)(int)((x + 8) * 32) / 32));
}

static int search_all(heap *best, float *scores, const fm_kernels *kernels, const fm_ft_outputs *outputs,
                      const float *vector, float threshold) {
    const uint32_t n = outputs->n_labels;
    kernels->rows.dots(scores, outputs->rows, n, vector, outputs->stride);
    float top = scores[0];
    for (uint32_t i = 0; i < n; i++) {
        if (!isfinite(scores[i])) return -1;
        top = FM_MAX(top, scores[i]);
    }
    double sum = 0;
    for (uint32_t i = 0; outputs->head == FM_FT_SOFTMAX && i < n; i++) sum += scores[i] = expf(scores[i] - top);
    for (uint32_t i = 0; i < n; i++) {
        const float share = outputs->head == FM_FT_SOFTMAX ? scores[i] / (float)sum : stepped_sigmoid(scores[i]);
        const float smoothed = share + SMOOTHING;
        if (share >= threshold && has_room(best, smoothed)) admit(best, (fm_ft_answer){smoothed, i});
    }
    return 0;
}

int64_t fm_ft_best_labels(fm_ft_answer *answers, void *scratch, const fm_kernels *kernels,
                          const fm_ft_outputs *outputs, const float *vector, size_t k, float threshold) {
    heap best = {answers, 0, k};
    if (outputs->head == FM_FT_TREE ? search_tree(&best, scratch, kernels, outputs, vector, threshold)
                                    : search_all(&best, scratch, kernels, outputs, vector, threshold))
        return -1;
    const size_t count = best.size;
    while (best.size > 1) remove_worst(&best);
    return (int64_t)count;
}
