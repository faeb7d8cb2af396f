#include "train/hot_rows.h"

#include "compiler.h"

void fm_count_uses(fm_hot_rows *hot, const uint32_t *own_rows, size_t n, uint32_t each) {
    const fm_hot_rows h = *hot;
    if (!h.count) return;
    uint32_t n_due = h.n_due;
    for (size_t i = 0; i < n; i++) {
        /* A shared row lies below the offset, so it wraps round to a large number. */
        const uint32_t row = FM_MIN(own_rows[i] - h.offset, h.count);
        h.due[n_due] = row;
        const uint32_t before = h.uses[row];
        h.uses[row] = before + each;
        n_due += (before < h.patience[row]) & (before + each >= h.patience[row]);
    }
    hot->n_due = n_due;
}

static void merge(float *restrict shared, float *restrict own, float *restrict base, size_t n, float share) {
    for (size_t c = 0; c < n; c++) shared[c] = own[c] = base[c] = shared[c] + share * (own[c] - base[c]);
}

void fm_merge_due(fm_hot_rows *hot) {
    if (!hot->n_due) return;
    const size_t dim = hot->dim, stride = hot->stride, copy_stride = hot->copy_stride;
    float *own = hot->copies, *base = own + hot->count * copy_stride;
    for (uint32_t i = 0; i < hot->n_due; i++) {
        const size_t row = hot->due[i], later = hot->due[FM_MIN(i + 2, hot->n_due - 1)];
        const float *later_shared = hot->matrix + later * stride, *later_base = base + later * copy_stride;
        for (size_t c = 0; c < dim; c += FM_LINE_FLOATS) {
            FM_PREFETCH_TO_WRITE(later_shared + c);
            FM_PREFETCH_TO_WRITE(later_base + c);
        }
        FM_PREFETCH_TO_WRITE(later_shared + dim - 1);
        const float uses = (float)hot->uses[hot->due[i]];
        const float share = uses > hot->summed_uses ? FM_MAX(hot->summed_uses / uses, hot->least_share) : 1;
        merge(hot->matrix + row * stride, own + row * copy_stride, base + row * copy_stride, dim, share);
        hot->uses[hot->due[i]] = 0;
    }
    hot->n_due = 0;
}

void fm_merge_first(fm_hot_rows *hot, uint32_t n) {
    for (hot->n_due = 0; hot->n_due < n; hot->n_due++) hot->due[hot->n_due] = hot->n_due;
    fm_merge_due(hot);
}
