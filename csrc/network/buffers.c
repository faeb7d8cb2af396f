#include "network/buffers.h"

#include "compiler.h"

#define LINE_BYTES (FM_LINE_FLOATS * sizeof(float))

typedef struct {
    char *block;
    size_t used;
} arena;

/* Room for n four-byte items, and a spare line that a last vector may run into. */
static void *take(arena *from, size_t n) {
    void *start = from->block ? from->block + from->used : NULL;
    from->used += (n / FM_LINE_FLOATS + 2) * LINE_BYTES;
    return start;
}

static void place_layer(fm_layer *layer, size_t rows, int training, int is_input, arena *from) {
    /* An odd number of lines, so that a column's elements spread over all of the cache's sets. */
    layer->stride = ((layer->width + FM_LINE_FLOATS - 1) / FM_LINE_FLOATS | 1) * FM_LINE_FLOATS;
    const size_t size = rows * layer->stride;
    const int masked = training && layer->dropout > 0;
    layer->mask = masked ? take(from, size) : NULL;
    layer->normed = layer->active = layer->out = take(from, size);
    if (is_input) return;
    layer->delta = take(from, size);
    if (layer->normalization) {
        layer->active = layer->out = take(from, size);
        layer->shrink = take(from, FM_MAX(rows, layer->stride));
    }
    if (masked || layer->residual) layer->out = take(from, size);
}

static void place_lookup(fm_lookup *lookup, size_t rows, int training, arena *from) {
    const size_t entries = lookup->max_entries, groups = FM_MIN(entries, lookup->n_rows) + 2;
    lookup->starts = take(from, rows * lookup->slots + 1);
    lookup->ids = take(from, entries);
    lookup->values = take(from, entries);
    lookup->mask = training && lookup->dropout > 0 ? take(from, entries) : NULL;
    if (!training || lookup->table.rate == 0) return;
    lookup->group_of = take(from, lookup->n_rows);
    lookup->group_ids = take(from, groups);
    lookup->group_ends = take(from, groups);
    lookup->group_gaps = take(from, groups);
    lookup->group_places = take(from, entries);
    lookup->group_values = take(from, entries);
}

static void place_candidates(fm_candidates *candidates, const fm_layer *last, arena *from) {
    candidates->chosen = take(from, last->width);
    candidates->places = take(from, last->width);
    /* Two copies of the weights, the bias and the rule's two arrays, and of the positive weights. */
    candidates->spare = take(from, 2 * (3 * (last[-1].width + 1) + 1) * last->width);
}

static void place_chain(fm_chain *chain, const fm_layer *last, size_t rows, arena *from) {
    chain->width = last->width;
    chain->stride = last->stride;
    chain->factors = take(from, 2 * last->width * last->stride);
    chain->emissions = take(from, rows * last->stride);
    chain->forward = take(from, rows * last->stride);
    chain->backward = take(from, rows * last->stride);
}

size_t fm_place_buffers(fm_network *net, int training, char *block) {
    arena from = {block ? block + -(uintptr_t)block % LINE_BYTES : NULL, 0};
    const size_t rows = net->max_rows;
    net->widest = 0;
    for (size_t l = 0; l < net->n_layers; l++) {
        place_layer(net->layers + l, rows, training, l == 0, &from);
        net->widest = FM_MAX(net->widest, net->layers[l].stride);
    }
    for (size_t k = 0; k < net->n_lookups + net->n_own_lookups; k++)
        place_lookup(net->lookups + k, rows, training, &from);
    if (net->candidates.corrections) place_candidates(&net->candidates, net->layers + net->n_layers - 1, &from);
    if (net->head == FM_CRF) place_chain(&net->chain, net->layers + net->n_layers - 1, rows, &from);
    net->labels = take(&from, rows);
    net->follows = take(&from, rows);
    net->row_weights = take(&from, rows);
    net->targets = take(&from, rows * net->layers[net->n_layers - 1].stride);
    net->panel = take(&from, FM_MAX(net->widest, rows) * FM_MAX_PANEL);
    net->vectors = take(&from, FM_VECTORS * net->widest);
    return from.used + LINE_BYTES;
}
