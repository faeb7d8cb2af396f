#include "network/batches.h"

#include <math.h>
#include <string.h>

#include "compiler.h"
#include "network/candidates.h"
#include "simd/denormals.h"
#include "train/random.h"

/* Examples between asking for one's memory and reading it. */
#define AHEAD 3

/* Each of n values, rounded up to a multiple of 4, is 0 with chance `rate`, else 1 / (1 - rate). */
static void draw_mask(float *mask, size_t n, float rate, uint64_t *state) {
    const uint16_t threshold = (uint16_t)(rate * 65536);
    /* Chosen by its bits, since a compiler would branch between two floats. */
    const union {
        float value;
        uint32_t bits;
    } kept = {1 / (1 - rate)};
    uint32_t chosen[4 * 64];
    uint64_t bits[64], stream = *state;
    uint16_t draws[4 * 64];
    for (size_t at = 0; at < n; at += 4 * 64) {
        const size_t count = FM_MIN(4 * 64, (n - at + 3) / 4 * 4);
        for (size_t k = 0; k < count / 4; k++) bits[k] = fm_random(&stream);
        memcpy(draws, bits, count * sizeof *draws);
        for (size_t k = 0; k < count; k++) chosen[k] = kept.bits & -(uint32_t)(draws[k] >= threshold);
        memcpy(mask + at, chosen, count * sizeof *chosen);
    }
    *state = stream;
}

/* In these, `order` holds `listed` examples, and the first `rows` are the batch. */
static void gather_dense(const fm_layer *input, const float *dense, const int64_t *order, size_t rows,
                         size_t listed) {
    const size_t width = input->width;
    for (size_t i = 0; i < rows; i++) {
        const float *later = dense + (size_t)order[FM_MIN(i + AHEAD, listed - 1)] * width;
        for (size_t c = 0; c < FM_MIN(width, 512); c += FM_LINE_FLOATS) FM_PREFETCH(later + c);
        memcpy(input->out + i * input->stride, dense + (size_t)order[i] * width, width * sizeof(float));
    }
}

static void gather_entries(const fm_lookup *lookup, const fm_entries *from, const int64_t *order,
                           size_t rows, size_t listed) {
    const size_t slots = lookup->slots;
    uint32_t total = 0;
    for (size_t i = 0; i < rows; i++) {
        const size_t first = (size_t)order[i] * slots;
        const size_t next = (size_t)order[FM_MIN(i + AHEAD, listed - 1)] * slots;
        const size_t later = from->starts ? (size_t)from->starts[next] : next;
        FM_PREFETCH(from->ids + later);
        if (from->values) FM_PREFETCH(from->values + later);

        const size_t begin = from->starts ? (size_t)from->starts[first] : first;
        const size_t count = from->starts ? (size_t)from->starts[first + slots] - begin : slots;
        for (size_t slot = 0; slot < slots; slot++)
            lookup->starts[i * slots + slot] =
                total + (uint32_t)(from->starts ? (size_t)from->starts[first + slot] - begin : slot);
        memcpy(lookup->ids + total, from->ids + begin, count * sizeof(uint32_t));
        if (from->values) memcpy(lookup->values + total, from->values + begin, count * sizeof(float));
        else for (size_t p = 0; p < count; p++) lookup->values[total + p] = 1;
        total += (uint32_t)count;
    }
    lookup->starts[rows * slots] = total;
}

static void gather(const fm_network *net, const fm_examples *examples, const int64_t *order, size_t rows,
                   size_t listed) {
    if (net->layers->width) gather_dense(net->layers, examples->dense, order, rows, listed);
    for (size_t k = 0; k < net->n_lookups; k++)
        gather_entries(net->lookups + k, examples->entries + k, order, rows, listed);
    const fm_layer *last = net->layers + net->n_layers - 1;
    for (size_t i = 0; i < rows; i++) {
        const size_t row = (size_t)order[i];
        net->row_weights[i] = examples->weights ? examples->weights[row] : 1;
        /* A chain is cut where the batch begins, and where the order leaves it. */
        net->follows[i] = examples->follows && examples->follows[row] && i && order[i - 1] + 1 == order[i];
        net->labels[i] = examples->labels ? examples->labels[row] : -1;
        if (examples->targets)
            memcpy(net->targets + i * last->stride, examples->targets + row * last->width,
                   last->width * sizeof(float));
    }
}

/* Dropped entries are taken out, so they cost nothing and their table rows are left alone. */
static void drop_entries(const fm_lookup *lookup, size_t rows, uint64_t *state) {
    const size_t bags = rows * lookup->slots;
    draw_mask(lookup->mask, lookup->starts[bags], lookup->dropout, state);
    uint32_t kept = 0, p = 0;
    for (size_t bag = 1; bag <= bags; bag++) {
        for (const uint32_t end = lookup->starts[bag]; p < end; p++) {
            lookup->ids[kept] = lookup->ids[p];
            lookup->values[kept] = lookup->values[p] * lookup->mask[p];
            kept += lookup->mask[p] > 0;
        }
        lookup->starts[bag] = kept;
    }
}

static void drop(const fm_network *net, size_t rows, uint64_t seed) {
    uint64_t state = fm_random(&seed);
    for (size_t l = 0; l < net->n_layers; l++) {
        const fm_layer *layer = net->layers + l;
        if (layer->mask) draw_mask(layer->mask, rows * layer->stride, layer->dropout, &state);
    }
    const fm_layer *input = net->layers;
    if (input->mask)
        for (size_t at = 0; at < rows * input->stride; at++) input->out[at] *= input->mask[at];
    for (size_t k = 0; k < net->n_lookups; k++)
        if (net->lookups[k].mask) drop_entries(net->lookups + k, rows, &state);
}

static float rate_at(const fm_update *update, int64_t step) {
    if (update->rule != FM_ADAM) return update->rate;
    /* The moments start at zero, and this corrects for it. */
    return update->rate *
           (float)(sqrt(1 - pow(update->beta2, (double)step)) / (1 - pow(update->beta1, (double)step)));
}

fm_losses fm_train_rows(const fm_kernels *kernels, fm_network *net, const fm_examples *examples,
                        const int64_t *order, size_t n, const fm_training *training) {
    const uint64_t mode = fm_flush_denormals();
    fm_losses total = {0, 0};
    for (size_t at = 0, batch = 0; at < n; at += net->max_rows, batch++) {
        const size_t rows = FM_MIN(net->max_rows, n - at);
        fm_update update = training->update;
        update.step = __atomic_add_fetch(training->steps, 1, __ATOMIC_RELAXED);
        update.scale = training->mean ? training->row_scale / (float)rows : training->row_scale;
        update.rate += training->rate_change * (float)batch;
        gather(net, examples, order + at, rows, n - at);
        drop(net, rows, training->seed + batch);
        if (training->copies) {
            fm_use_copies(kernels, training->copies, net, rows, &update);
            update.own_rate = rate_at(&update, update.own_step);
        }
        update.rate = rate_at(&update, update.step);
        if (net->candidates.corrections) fm_narrow_outputs(net, rows, ~(training->seed + batch));
        /* To the kernels, a lookup of copied rows is like any other. */
        fm_network with_own;
        const fm_network *trained = net;
        if (net->n_own_lookups) {
            with_own = *net;
            with_own.n_lookups += net->n_own_lookups;
            trained = &with_own;
        }
        kernels->network.forward(trained, rows, &update);
        const double loss = kernels->network.loss(trained, rows, update.scale);
        total.loss += loss;
        /* A perceptron that is right has nothing to learn. */
        const int is_right = loss == 0 && net->head == FM_SQUARED && update.rule == FM_SGD && update.decay == 0;
        if (!is_right) total.penalty += (double)rows * kernels->network.backward(trained, rows, &update);
        if (net->candidates.corrections) fm_widen_outputs(net);
        if (training->copies && !is_right) fm_merge_used(kernels, training->copies);
    }
    fm_set_float_mode(mode);
    return total;
}

double fm_score_rows(const fm_kernels *kernels, const fm_network *net, const fm_examples *examples,
                     const int64_t *order, size_t n, float *scores) {
    const uint64_t mode = fm_flush_denormals();
    const fm_layer *last = net->layers + net->n_layers - 1;
    double total = 0;
    for (size_t at = 0; at < n; at += net->max_rows) {
        const size_t rows = FM_MIN(net->max_rows, n - at);
        gather(net, examples, order + at, rows, n - at);
        kernels->network.forward(net, rows, NULL);
        for (size_t i = 0; scores && i < rows; i++)
            memcpy(scores + (at + i) * last->width, last->out + i * last->stride,
                   last->width * sizeof(float));
        if (examples->labels || examples->targets) total += kernels->network.loss(net, rows, 1);
    }
    fm_set_float_mode(mode);
    return total;
}
