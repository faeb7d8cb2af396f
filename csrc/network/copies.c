#include "network/copies.h"

/* Moves the batch's entries for copied rows to the lookup that holds the copies. */
static void move_entries(const fm_lookup *own, const fm_lookup *shared, size_t rows) {
    const uint16_t *places = own->places;
    uint32_t *ids = shared->ids, *own_ids = own->ids, kept = 0, moved = 0, p = 0;
    float *values = shared->values, *own_values = own->values;
    for (size_t bag = 1; bag <= rows * shared->slots; bag++) {
        for (const uint32_t end = shared->starts[bag]; p < end; p++) {
            /* No branch: whether a row is copied cannot be predicted. */
            const uint32_t id = ids[p], place = places[id];
            const float value = values[p];
            ids[kept] = id, values[kept] = value;
            own_ids[moved] = place - 1, own_values[moved] = value;
            kept += !place, moved += !!place;
        }
        shared->starts[bag] = kept;
        own->starts[bag] = moved;
    }
}

static void merge_every_row(const fm_kernels *kernels, const fm_copy *copy, double start) {
    const size_t count = copy->copied.count, first = (size_t)(start * (double)count);
    for (size_t i = 0; i < count; i++) {
        copy->due[i] = (uint32_t)(first + i < count ? first + i : first + i - count);
        copy->uses[i] = 0;
    }
    kernels->merge_rows(&copy->copied, copy->due, count);
}

void fm_use_copies(const fm_kernels *kernels, fm_copies *copies, const fm_network *net, size_t rows,
                   fm_update *update) {
    const int64_t absence = update->step - copies->last_step - 1;
    for (size_t k = 0; k < copies->count; k++)
        if (absence > copies->each[k].longest_absence) merge_every_row(kernels, copies->each + k, 0);
    copies->last_step = update->step;
    update->own_step = ++copies->steps;
    const fm_lookup *own = net->lookups + net->n_lookups;
    for (size_t k = 0; k < net->n_own_lookups; k++) move_entries(own + k, net->lookups + own[k].source, rows);
}

void fm_merge_used(const fm_kernels *kernels, const fm_copies *copies) {
    for (size_t k = 0; k < copies->count; k++) {
        const fm_copy copy = copies->each[k];
        const uint32_t *groups = copy.lookup ? copy.lookup->group_ids : NULL;
        const size_t n_used = groups ? groups[0] : copy.copied.count;
        size_t n_due = 0;
        for (uint32_t i = 0; i < n_used; i++) {
            const uint32_t row = groups ? groups[i + 1] : i, uses = copy.uses[row] + 1;
            const uint32_t is_due = uses >= copy.patience;
            copy.due[n_due] = row;
            copy.uses[row] = uses & (is_due - 1);
            n_due += is_due;
        }
        kernels->merge_rows(&copy.copied, copy.due, n_due);
    }
}

void fm_merge_all(const fm_kernels *kernels, const fm_copies *copies, double start) {
    for (size_t k = 0; k < copies->count; k++) merge_every_row(kernels, copies->each + k, start);
}
