#include "train/composer.h"

#include <stdlib.h>

int fm_composer_start(fm_composer *composer, size_t n_words) {
    composer->slots = calloc(n_words, sizeof(uint32_t));
    return composer->slots ? 0 : -1;
}

void fm_composer_free(fm_composer *composer) {
    free(composer->slots);
    fm_release(&composer->words);
    fm_release(&composer->ends);
    fm_release(&composer->parts);
    fm_release(&composer->means);
}

/* Lists the distinct words at some positions, and sets their slots. Returns how many, or 0 when out of memory. */
static size_t list_words(fm_composer *composer, const fm_hot_rows *hot, const fm_w2v_batch *batch, uint32_t first,
                         uint32_t last) {
    uint32_t n = 0;
    uint32_t *words = fm_reserve(&composer->words, (last - first) * sizeof(uint32_t));
    for (uint32_t at = first; words && at < last; at++) {
        const uint32_t word = fm_shared_row(hot, batch->words[at]);
        if (!composer->slots[word]) {
            words[n] = word;
            composer->slots[word] = ++n;
        }
    }
    return n;
}

int fm_composed_steps(double *loss, fm_composer *composer, const fm_kernels *kernels, const fm_w2v_model *model,
                      const fm_subword_rows *subwords, const fm_hot_rows *hot, const fm_w2v_batch *batch,
                      void *scratch) {
    uint32_t first = UINT32_MAX, last = 0;
    for (size_t s = 0; s < batch->n_steps; s++) {
        first = FM_MIN(first, batch->steps[s].begin);
        last = FM_MAX(last, batch->steps[s].end);
    }
    const size_t n = list_words(composer, hot, batch, first, last), stride = fm_whole_lines(model->input_dim);
    const size_t line = FM_LINE_FLOATS * sizeof(float);
    const uint32_t *words = composer->words.data;
    size_t *ends = n ? fm_reserve(&composer->ends, n * sizeof(size_t)) : NULL, n_parts = 0;
    if (!ends) return -1;
    for (size_t k = 0; k < n; k++) {
        const int64_t begin = subwords->offsets[words[k]], end = subwords->offsets[words[k] + 1];
        FM_PREFETCH(subwords->members + begin);
        FM_PREFETCH(subwords->members + end);
        ends[k] = n_parts += 1 + (size_t)(end - begin);
    }
    float **parts = fm_reserve(&composer->parts, n_parts * sizeof(float *)), **next = parts;
    char *room = fm_reserve(&composer->means, 2 * n * stride * sizeof(float) + line);
    if (!parts || !room) return -1;
    for (size_t k = 0; k < n; k++) {
        *next++ = fm_w2v_row(&model->inputs, fm_own_row(hot, words[k]));
        for (int64_t i = subwords->offsets[words[k]]; i < subwords->offsets[words[k] + 1]; i++)
            *next++ = fm_w2v_row(&subwords->rows, subwords->members[i]);
    }

    float *means = (float *)(room + (line - (uintptr_t)room % line));
    for (uint32_t at = first; at < last; at++)
        batch->inputs[at] = means + (composer->slots[fm_shared_row(hot, batch->words[at])] - 1) * stride;
    for (size_t k = 0; k < n; k++) composer->slots[words[k]] = 0;
    const fm_composition composition = {parts, ends, n, model->input_dim, stride, means, means + n * stride};
    kernels->subwords.compose(&composition);
    *loss += kernels->w2v_steps(model, batch, scratch);
    kernels->subwords.spread(&composition);
    return 0;
}
