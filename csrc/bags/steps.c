#include "bags/steps.h"

#include <math.h>
#include <string.h>

#include "compiler.h"
#include "simd/denormals.h"

/* A negative that equals the label is drawn again, at most this often. */
#define MOST_DRAWS 64
/* Hidden vectors start near zero and soon grow, so their reach counts as at least this. */
#define LEAST_REACH 0.1f
/* To first order, a step on the table lowers an example's loss by at most this. It and the next three
 * were tuned on cooking-tags and languages at rates of 0.1 to 5. */
#define MOST_GAIN 4.0f
/* A sum of sigmoids' losses starts far higher. A limit of 24 on its gain cost 4 to 18 points. */
#define MOST_SUMMED_GAIN 400.0f
/* A step on a sigmoid's output moves its score by at most this. */
#define MOST_MOVE 4.0f
/* While many sigmoids are wrong at once, as at the start, a group's steps add up to an overshoot. So
 * examples go singly while the loss is above this times log(outputs) for each example and label. */
#define MOST_GROUPED_LOSS 2.0
/* Examples between asking for one's lists and reading them. */
#define AHEAD (2 * FM_BAG_GROUP)

static fm_bag bag_at(fm_bags bags, const int64_t *order, size_t i, size_t n) {
    if (i >= n) return (fm_bag){NULL, 0};
    const int64_t *start = bags.starts + order[i];
    return (fm_bag){bags.ids + start[0], (size_t)(start[1] - start[0])};
}

static void list_path(fm_bag_network *net, uint32_t label) {
    const size_t root = 2 * net->n_outputs - 2;
    size_t count = 0;
    for (size_t node = label; node != root; count++) {
        net->buffers.targets[count] = (float)(net->parents[node] & 1);
        node = net->parents[node] >> 1;
        net->listed[count] = (uint32_t)(node - net->n_outputs);
    }
    net->n_listed = count;
}

static void list_negatives(fm_bag_network *net, uint32_t label, uint64_t *random) {
    const uint32_t n = (uint32_t)net->n_outputs;
    net->listed[0] = label, net->buffers.targets[0] = 1;
    net->n_listed = 1 + (n > 1 ? net->n_negatives : 0);
    fm_alias_draw(net->listed + 1, net->n_listed - 1, net->noise, n, random);
    for (uint32_t *other = net->listed + 1; other < net->listed + net->n_listed; other++) {
        for (int draws = 1; *other == label && draws < MOST_DRAWS; draws++)
            fm_alias_draw(other, 1, net->noise, n, random);
        if (*other == label) *other = (label + 1 + fm_below(fm_random(random), n - 1)) % n;
    }
}

static float squared_length(const fm_kernels *kernels, const float *vector, size_t stride) {
    float square;
    kernels->rows.dots(&square, vector, 1, vector, stride);
    return square;
}

static int damps_outputs(const fm_bag_network *net) { return net->head == FM_SIGMOID || net->head == FM_NEGATIVES; }

/* Sets the damping and the reach of example i, from its hidden vector. */
static void measure_hidden(const fm_kernels *kernels, fm_bag_network *net, size_t i, float rate) {
    const fm_bag_buffers *b = &net->buffers;
    b->damping[i] = 1;
    if (!damps_outputs(net) && !net->copied.count) return;
    const float square = squared_length(kernels, b->hidden + i * b->stride, b->stride);
    if (damps_outputs(net) && rate * square > MOST_MOVE) b->damping[i] = MOST_MOVE / (rate * square);
    net->reach[i] = FM_MAX(square * b->damping[i], LEAST_REACH);
}

/* Returns 0 if example i's step on the table is left out, and otherwise the factor that makes up for that. */
static float thinning(const fm_kernels *kernels, const fm_bag_network *net, size_t i, float rate, uint64_t *random) {
    const float *scores = net->buffers.scores + i * net->buffers.score_stride, least = rate * net->least_error;
    float square = net->listed ? 0 : squared_length(kernels, scores, net->buffers.score_stride);
    for (size_t k = 0; k < net->n_listed; k++) square += scores[k] * scores[k];
    if (!(square < least * least)) return 1;
    const float chance = sqrtf(square) / least;
    return (float)((fm_random(random) >> 40) + 1) <= chance * (1 << 24) ? 1 / chance : 0;
}

/* Multiplies example i's change by a factor, or by less if that would overshoot. */
static void scale_change(const fm_kernels *kernels, const fm_bag_network *net, size_t i, float factor, size_t n_rows,
                         float rate) {
    const fm_bag_buffers *b = &net->buffers;
    float *change = b->change + i * b->stride;
    const float gain = damps_outputs(net) ? MOST_SUMMED_GAIN : MOST_GAIN;
    const float square = squared_length(kernels, change, b->stride), most = gain * rate * (float)n_rows;
    if (square * factor > most) factor = most / square;
    if (factor != 1)
        for (size_t c = 0; c < b->dim; c++) change[c] *= factor;
}

static double step_listed(const fm_kernels *kernels, fm_bag_network *net, uint32_t label, float rate,
                          uint64_t *random) {
    if (net->head == FM_TREE) list_path(net, label);
    else list_negatives(net, label, random);
    const size_t stride = net->buffers.stride, n_copied = net->copied.count;
    for (size_t k = 0; k < net->n_listed; k++) {
        const size_t place = net->listed[k] - net->first_copied;
        net->listed_rows[k] =
            place < n_copied ? net->copied.own + place * stride : net->outputs + net->listed[k] * stride;
    }
    const double loss = kernels->bags.step_listed(&net->buffers, net->listed_rows, net->n_listed, rate);
    if (!n_copied) return loss;
    for (size_t k = 0; k < net->n_listed; k++) {
        const size_t place = net->listed[k] - net->first_copied;
        if (place >= n_copied) continue;
        net->drift[place] += net->reach[0] * fabsf(net->buffers.scores[k]);
        if (net->drift[place] < net->most_drift) continue;
        kernels->merge_rows(&net->copied, &(uint32_t){(uint32_t)place}, 1);
        net->drift[place] = 0;
    }
    return loss;
}

static double step_all(const fm_kernels *kernels, fm_bag_network *net, const fm_bag *labels, size_t group,
                       float rate) {
    const size_t n = net->n_outputs;
    float *outputs = net->copied.count ? net->copied.own : net->outputs, *restrict drift = net->drift;
    const double loss = kernels->bags.step_all(&net->buffers, outputs, n, net->head, labels, group, rate);
    if (!net->copied.count) return loss;
    for (size_t i = 0; i < group; i++) {
        const float reach = net->reach[i];
        const float *multiples = net->buffers.scores + i * net->buffers.score_stride;
        for (size_t k = 0; k < n; k++) drift[k] += reach * fabsf(multiples[k]);
    }
    size_t n_due = 0;
    const float most = net->most_drift;
    for (size_t k = 0; k < n; k++)
        if (!FM_LIKELY(drift[k] < most)) net->due[n_due++] = (uint32_t)k, drift[k] = 0;
    kernels->merge_rows(&net->copied, net->due, n_due);
    return loss;
}

/* Returns how many examples the next step takes, after one with these labels and this loss. */
static size_t next_group(const fm_bag_network *net, const fm_bag *labels, size_t group, double loss) {
    if (net->head != FM_SIGMOID || net->group == 1) return net->group;
    size_t count = group;
    for (size_t i = 0; i < group; i++) count += labels[i].count;
    return loss < MOST_GROUPED_LOSS * (double)count * log((double)net->n_outputs) ? net->group : 1;
}

static void take_copies(const fm_bag_network *net) {
    const size_t count = net->copied.count, bytes = count * net->copied.width * sizeof(float);
    if (!count) return;
    /* The second is taken from the first, since other threads are changing the shared rows. */
    memcpy(net->copied.own, net->outputs + net->first_copied * net->copied.width, bytes);
    memcpy(net->copied.base, net->copied.own, bytes);
    memset(net->drift, 0, count * sizeof *net->drift);
}

/* Begins at a random row, or threads that finish together would overwrite what each other adds. */
static void merge_copies(const fm_kernels *kernels, const fm_bag_network *net, uint64_t *random) {
    const uint32_t count = (uint32_t)net->copied.count, first = fm_below(fm_random(random), count);
    for (uint32_t k = 0; k < count; k++) net->due[k] = first + k < count ? first + k : first + k - count;
    if (count) kernels->merge_rows(&net->copied, net->due, count);
}

double fm_train_bags(const fm_kernels *kernels, fm_bag_network *net, fm_bags inputs, fm_bags labels,
                     const int64_t *order, size_t n, fm_bag_rates rates, uint64_t seed) {
    const uint64_t mode = fm_flush_denormals();
    const fm_bag_buffers b = net->buffers;
    uint64_t random = fm_random(&seed);
    double total = 0;
    take_copies(net);
    for (size_t at = 0, group = net->head == FM_SIGMOID ? 1 : net->group; at < n;) {
        const double steps = (double)at - (double)((at + rates.phase) % rates.interval);
        const float rate = (float)FM_MAX(rates.rate + rates.change * steps, 0);
        fm_bag bags[FM_BAG_GROUP], answers[FM_BAG_GROUP];
        for (size_t i = 0; i < group; i++) {
            FM_PREFETCH(bag_at(inputs, order, at + i + AHEAD, n).ids);
            bags[i] = bag_at(inputs, order, at + i, n), answers[i] = bag_at(labels, order, at + i, n);
            if (!bags[i].count || !answers[i].count) bags[i].count = answers[i].count = 0;
            /* The mean of the labels' losses is the same on average, but scored 0.02 lower on cooking-tags. */
            if (net->head != FM_SIGMOID && answers[i].count > 1)
                answers[i] = (fm_bag){answers[i].ids + fm_below(fm_random(&random), (uint32_t)answers[i].count), 1};
            kernels->bags.mean(b.hidden + i * b.stride, net->table, b.dim, bags[i]);
            measure_hidden(kernels, net, i, rate);
        }
        double loss = 0;
        if (net->head == FM_SOFTMAX || net->head == FM_SIGMOID) loss = step_all(kernels, net, answers, group, rate);
        else if (answers->count) loss = step_listed(kernels, net, (uint32_t)answers->ids[0], rate, &random);
        at += group, total += loss;
        for (size_t i = 0; i < group; i++) {
            const float factor = thinning(kernels, net, i, rate, &random);
            if (factor) scale_change(kernels, net, i, factor, bags[i].count, rate);
            else bags[i].count = 0;
            const fm_bag upcoming = bag_at(inputs, order, at + i, n);
            kernels->bags.spread(net->table, b.dim, bags[i], b.change + i * b.stride, upcoming);
        }
        group = next_group(net, answers, group, loss);
    }
    merge_copies(kernels, net, &random);
    fm_set_float_mode(mode);
    return total;
}
