#include "train/inference.h"

#include <stdlib.h>
#include <string.h>

int fm_w2v_infer(float *vector, const fm_kernels *kernels, const fm_w2v_settings *settings, uint32_t first,
                 uint32_t n, uint32_t n_tags, const fm_inference *run) {
    uint64_t seed = run->seed;
    for (uint32_t i = 0; i < n; i++) seed = fm_random(&seed) ^ settings->entries[first + i].row;
    const size_t dim = settings->model.input_dim;
    uint64_t random = seed;
    for (size_t c = 0; run->begin == 0 && c < dim; c++)
        vector[c] = (float)(int16_t)fm_random(&random) / (float)(dim << 16);

    fm_w2v_settings own = *settings;
    const size_t line = FM_LINE_FLOATS * sizeof(float);
    char *room = calloc(fm_whole_lines(dim) * sizeof(float) + line, 1);
    /* The vector stands in for every tag, so the tags that follow the ids are all row 0. */
    uint32_t *ids = calloc((size_t)n + n_tags, sizeof(uint32_t));
    const int64_t offsets[] = {0, n_tags};
    const double fall = (run->last_rate - run->first_rate) / run->epochs;
    int failed = !room || !ids;
    float *padded = failed ? NULL : memcpy(room + (line - (uintptr_t)room % line), vector, dim * sizeof(float));
    own.model.documents = fm_w2v_rows_at(padded, 1, dim, NULL, 0);
    for (uint32_t epoch = run->begin; epoch < run->end && n && !failed; epoch++) {
        for (uint32_t i = 0; i < n; i++) ids[i] = first + i;
        random = seed + epoch + 1;
        const fm_w2v_slice slice = {
            .ids = ids, .n_ids = n, .end = n, .tags = {offsets, ids + n, 1}, .seed = fm_random(&random),
            .first_rate = run->first_rate + fall * epoch, .last_rate = run->first_rate + fall * (epoch + 1),
        };
        fm_w2v_result result;
        failed = fm_w2v_train_slice(&result, kernels, &own, &slice);
    }
    if (!failed) memcpy(vector, padded, dim * sizeof(float));
    free(room);
    free(ids);
    return failed ? -1 : 0;
}
