#include "train/composer.h"

#include <stdlib.h>

int fm_composer_start(fm_composer *composer, size_t n_words, size_t n_positions) {
    composer->slots = calloc(n_words, sizeof(uint32_t));
    composer->inputs = calloc(n_positions, sizeof(uint32_t));
    return composer->slots && composer->inputs ? 0 : -1;
}

void fm_composer_free(fm_composer *composer) {
    free(composer->slots);
    free(composer->inputs);
    fm_release(&composer->words);
    fm_release(&composer->ends);
    fm_release(&composer->parts);
    fm_release(&composer->means);
}

/* Lists the distinct words in the batch's windows. Returns how many, or 0 when out of memory. */
static size_t list_words(fm_composer *composer, const fm_hot_rows *hot, const fm_w2v_batch *batch) {
    uint32_t first = UINT32_MAX, last = 0, n = 0;
    for (size_t s = 0; s < batch->n_steps; s++) {
        first = FM_MIN(first, batch->steps[s].begin);
        last = FM_MAX(last, batch->steps[s].end);
    }
    uint32_t *words = fm_reserve(&composer->words, (last - first) * sizeof(uint32_t));
    for (uint32_t at = first; words && at < last; at++) {
        const uint32_t word = fm_shared_row(hot, batch->words[at]);
        if (!composer->slots[word]) {
            words[n] = word;
            composer->slots[word] = ++n;
        }
        composer->inputs[at] = composer->slots[word] - 1;
    }
    for (uint32_t k = 0; k < n; k++) composer->slots[words[k]] = 0;
    return n;
}

int fm_composed_steps(double *loss, fm_composer *composer, const fm_kernels *kernels, const fm_w2v_model *model,
                      const fm_subword_rows *subwords, const fm_hot_rows *hot, const fm_w2v_batch *batch,
                      void *scratch) {
    const size_t n = list_words(composer, hot, batch), stride = model->input_stride;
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
        *next++ = model->inputs + fm_own_row(hot, words[k]) * stride;
        for (int64_t i = subwords->offsets[words[k]]; i < subwords->offsets[words[k] + 1]; i++)
            *next++ = subwords->rows + subwords->members[i] * stride;
    }

    float *means = (float *)(room + (line - (uintptr_t)room % line));
    const fm_composition composition = {parts, ends, n, stride, means, means + n * stride};
    fm_w2v_model composed_model = *model;
    fm_w2v_batch composed_batch = *batch;
    composed_model.inputs = means;
    composed_batch.inputs = composer->inputs;
    kernels->subwords.compose(&composition);
    *loss += kernels->w2v_steps(&composed_model, &composed_batch, scratch);
    kernels->subwords.spread(&composition);
    return 0;
}
