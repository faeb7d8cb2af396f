/* The passes through a network; network.h gives a layer's formula. */
#include "kernels/network/optimiser.inc"

#include "kernels/network/copies.inc"
#include "kernels/network/dense.inc"
#include "kernels/network/lookup.inc"
#include "kernels/network/normalise.inc"
#include "kernels/network/quantised.inc"

#include "kernels/network/chain.inc"
#include "kernels/network/heads.inc"

/* Every activation passes a NaN on, so that the loss shows it. */
FM_INLINE vec activate(vec x, int activation, float slope) {
    const vec zero = vec_set(0), one = vec_set(1), nan_if_not_finite = vec_mul(x, zero);
    const vec minus_size = vec_fma(vec_max(zero, x), vec_set(-2), x);
    vec small;
    switch (activation) {
    case FM_LOGISTIC:
        small = vec_exp_negative(minus_size);
        return vec_div(vec_if_greater(x, zero, one, small), vec_add(one, small));
    case FM_TANH:
        small = vec_exp_negative(vec_add(minus_size, minus_size));
        return vec_div(vec_if_greater(x, zero, vec_sub(one, small), vec_sub(small, one)),
                       vec_add(one, small));
    case FM_RELU: return vec_if_greater(x, zero, x, vec_mul(x, vec_set(slope)));
    case FM_STEP: return vec_add(vec_if_greater(x, zero, one, zero), nan_if_not_finite);
    case FM_SIGN: return vec_add(vec_if_greater(x, zero, one, vec_set(-1)), nan_if_not_finite);
    default: return x;
    }
}

/* The derivative, from the activation's result. */
FM_INLINE vec derivative(vec y, int activation, float slope) {
    const vec one = vec_set(1);
    switch (activation) {
    case FM_LOGISTIC: return vec_mul(y, vec_sub(one, y));
    case FM_TANH: return vec_sub(one, vec_mul(y, y));
    case FM_RELU: return vec_if_greater(y, vec_set(0), one, vec_set(slope));
    default: return one;
    }
}

/* A copy of a layer's bias or gain in whole vectors, with zeros for padding. */
static const float *padded(const fm_network *net, size_t vector, const fm_layer *layer, const float *values) {
    float *copy = net->vectors + vector * net->widest;
    EACH_VECTOR(c, layer) vec_store(copy + c, values ? load_some(values + c, layer->width - c) : vec_set(0));
    return copy;
}

static void finish_layer(const fm_network *net, const fm_layer *shared, size_t rows, int training) {
    const fm_layer layer = *shared; /* a copy, which the stores below cannot change */
    const float *bias = padded(net, 0, &layer, layer.bias.values);
    const float *gain = layer.normalization ? padded(net, 1, &layer, layer.gain.values) : NULL;
    const float *mask = training ? layer.mask : NULL, *skip = layer.residual ? shared[-1].out : NULL;
    for (size_t row = 0; row < rows * layer.stride; row += layer.stride) EACH_VECTOR(c, &layer) {
        vec x = vec_load(layer.normed + row + c);
        if (gain) x = vec_mul(x, vec_load(gain + c));
        x = activate(vec_add(x, vec_load(bias + c)), layer.activation, layer.slope);
        vec_store(layer.active + row + c, x);
        if (layer.out == layer.active) continue;
        if (mask) x = vec_mul(x, vec_load(mask + row + c));
        if (skip) x = vec_add(x, vec_load(skip + row + c));
        vec_store(layer.out + row + c, x);
    }
}

static void network_forward(const fm_network *net, size_t rows, const fm_update *update) {
    for (size_t l = 1; l < net->n_layers; l++) {
        const fm_layer *layer = net->layers + l;
        if (layer->weights.values) dense_forward(layer, layer - 1, rows, net->panel);
        else memset(layer->normed, 0, rows * layer->stride * sizeof(float));
        for (size_t k = 0; k < net->n_lookups; k++) {
            const fm_lookup *lookup = net->lookups + k;
            if (lookup->layer != l) continue;
            if (lookup->codes) quantised_forward(lookup, layer, rows);
            else lookup_forward(lookup, layer, rows);
        }
        if (layer->normalization == FM_BATCH_NORM) batch_norm_forward(layer, rows, net->max_rows, update);
        if (layer->normalization == FM_LAYER_NORM) layer_norm_forward(layer, rows);
        finish_layer(net, layer, rows, update != NULL);
    }
}

/* Takes delta from the layer's output back to before its gain, and updates the gain and bias. */
static void unfinish_layer(const fm_network *net, const fm_layer *shared, size_t rows,
                           const fm_update *update) {
    const fm_layer layer = *shared;
    const float *gain = layer.normalization ? padded(net, 1, &layer, layer.gain.values) : NULL;
    float *bias_gradient = net->vectors + 2 * net->widest, *gain_gradient = net->vectors + 3 * net->widest;
    EACH_VECTOR(c, &layer) {
        vec_store(bias_gradient + c, vec_set(0));
        vec_store(gain_gradient + c, vec_set(0));
    }
    for (size_t row = 0; row < rows * layer.stride; row += layer.stride) EACH_VECTOR(c, &layer) {
        vec delta = vec_mul(vec_load(layer.delta + row + c),
                            derivative(vec_load(layer.active + row + c), layer.activation, layer.slope));
        if (layer.mask) delta = vec_mul(delta, vec_load(layer.mask + row + c));
        vec_store(bias_gradient + c, vec_add(vec_load(bias_gradient + c), delta));
        if (gain) {
            vec_store(gain_gradient + c,
                      vec_fma(delta, vec_load(layer.normed + row + c), vec_load(gain_gradient + c)));
            delta = vec_mul(delta, vec_load(gain + c));
        }
        vec_store(layer.delta + row + c, delta);
    }
    update_all(&layer.bias, bias_gradient, layer.width, update);
    update_all(&layer.gain, gain_gradient, layer.width, update);
}

static double network_backward(const fm_network *net, size_t rows, const fm_update *update) {
    double penalty = net->transitions.rate != 0 ? update_transitions(net, rows, update) : 0;
    for (size_t l = net->n_layers - 1; l > 0; l--) {
        const fm_layer *layer = net->layers + l, *previous = layer - 1;
        if (layer->residual) memcpy(previous->delta, layer->delta, rows * layer->stride * sizeof(float));
        unfinish_layer(net, layer, rows, update);
        if (layer->normalization == FM_BATCH_NORM) batch_norm_backward(layer, rows, update);
        if (layer->normalization == FM_LAYER_NORM) layer_norm_backward(layer, rows);
        if (l > 1) dense_backward(layer, previous, rows, net->panel, layer->residual);
        if (layer->weights.values && layer->weights.rate != 0)
            penalty += dense_update(layer, previous, rows, net->panel, update);
        for (size_t k = 0; k < net->n_lookups; k++)
            if (net->lookups[k].layer == l && net->lookups[k].table.rate != 0)
                penalty += lookup_update(net->lookups + k, layer, rows, net->vectors, update);
    }
    return penalty;
}

#undef EACH_VECTOR
