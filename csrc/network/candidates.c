#include "network/candidates.h"

#include <string.h>

#include "compiler.h"
#include "train/random.h"

static size_t choose(const fm_network *net, const fm_layer *last, size_t rows, uint64_t seed) {
    const fm_candidates *own = &net->candidates;
    uint32_t *chosen = own->chosen, *places = own->places;
    const uint64_t threshold = (uint64_t)(own->chance * 4294967296.0);
    for (size_t c = 0; c < last->width; c++) places[c] = fm_random(&seed) >> 32 < threshold;
    for (size_t i = 0; i < rows; i++) {
        const float *targets = net->targets + i * last->stride;
        if (net->labels[i] >= 0) places[net->labels[i]] = 1;
        else for (size_t c = 0; c < last->width; c++) places[c] |= targets[c] > 0;
    }
    uint32_t count = 0;
    for (uint32_t c = 0; c < last->width; c++) {
        const uint32_t is_candidate = places[c];
        places[c] = count;
        chosen[count] = c;
        count += is_candidate;
    }
    return FM_MAX(count, 1); /* a layer needs a unit, and chosen[0] is then the last one */
}

/* Copies the candidates' columns to *spare twice: to train, and to remember how they were. */
static float *copy_columns(float **spare, const float *whole, size_t height, size_t width,
                           const uint32_t *chosen, size_t count) {
    float *copy = *spare;
    if (!whole) return NULL;
    for (size_t i = 0; i < height; i++)
        for (size_t k = 0; k < count; k++) copy[i * count + k] = whole[i * width + chosen[k]];
    memcpy(copy + height * count, copy, height * count * sizeof *copy);
    *spare += 2 * height * count;
    return copy;
}

/* Adding the change, rather than storing the result, keeps what other threads did meanwhile. */
static void add_changes(float *whole, const float *copy, size_t height, size_t width, const uint32_t *chosen,
                        size_t count) {
    if (!whole) return;
    const float *before = copy + height * count;
    for (size_t i = 0; i < height; i++)
        for (size_t k = 0; k < count; k++)
            whole[i * width + chosen[k]] += copy[i * count + k] - before[i * count + k];
}

static void narrow_tensor(fm_tensor *tensor, float **spare, size_t height, size_t width,
                          const uint32_t *chosen, size_t count) {
    tensor->values = copy_columns(spare, tensor->values, height, width, chosen, count);
    tensor->first = copy_columns(spare, tensor->first, height, width, chosen, count);
    tensor->second = copy_columns(spare, tensor->second, height, width, chosen, count);
}

static void widen_tensor(const fm_tensor *whole, const fm_tensor *narrow, size_t height, size_t width,
                         const uint32_t *chosen, size_t count) {
    if (whole->rate == 0) return;
    add_changes(whole->values, narrow->values, height, width, chosen, count);
    add_changes(whole->first, narrow->first, height, width, chosen, count);
    add_changes(whole->second, narrow->second, height, width, chosen, count);
}

void fm_narrow_outputs(fm_network *net, size_t rows, uint64_t seed) {
    fm_candidates *own = &net->candidates;
    fm_layer *last = net->layers + net->n_layers - 1;
    const size_t width = last->width, count = own->count = choose(net, last, rows, seed);
    const uint32_t *chosen = own->chosen;
    float *spare = own->spare;
    own->whole = *last;
    own->positive_weights = net->positive_weights;
    last->width = count;
    narrow_tensor(&last->weights, &spare, last[-1].width, width, chosen, count);
    narrow_tensor(&last->bias, &spare, 1, width, chosen, count);
    net->positive_weights = copy_columns(&spare, net->positive_weights, 1, width, chosen, count);
    for (size_t k = 0; k < count; k++) {
        last->bias.values[k] += own->corrections[chosen[k]];
        last->bias.values[count + k] = last->bias.values[k];
    }
    for (size_t i = 0; i < rows; i++) {
        float *targets = net->targets + i * last->stride;
        if (net->labels[i] >= 0) {
            net->labels[i] = (int32_t)own->places[net->labels[i]];
        } else {
            for (size_t k = 0; k < count; k++) targets[k] = targets[chosen[k]];
            memset(targets + count, 0, FM_MIN(FM_LINE_FLOATS, width - count) * sizeof *targets);
        }
    }
}

void fm_widen_outputs(fm_network *net) {
    const fm_candidates *own = &net->candidates;
    fm_layer *last = net->layers + net->n_layers - 1;
    const size_t width = own->whole.width;
    widen_tensor(&own->whole.weights, &last->weights, last[-1].width, width, own->chosen, own->count);
    widen_tensor(&own->whole.bias, &last->bias, 1, width, own->chosen, own->count);
    *last = own->whole;
    net->positive_weights = own->positive_weights;
}
