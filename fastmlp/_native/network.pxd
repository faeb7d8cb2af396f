from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from .dispatch cimport fm_kernels


cdef extern from "network/buffers.h" nogil:
    enum:
        FM_IDENTITY, FM_LOGISTIC, FM_TANH, FM_RELU, FM_STEP, FM_SIGN
        FM_PLAIN, FM_BATCH_NORM, FM_LAYER_NORM
        FM_SOFTMAX, FM_SIGMOID, FM_SQUARED, FM_POISSON, FM_CRF
        FM_GRADIENT, FM_SGD, FM_MOMENTUM, FM_NESTEROV, FM_ADAGRAD, FM_ADAM, FM_ROW_ADAGRAD
    ctypedef struct fm_tensor:
        float *values
        float *first
        float *second
        float rate, decay
        bint is_own
    ctypedef struct fm_layer:
        size_t width, stride
        fm_tensor weights, bias, gain
        float *mean
        float *variance
        float *mask
        int activation, normalization, residual
        float slope, dropout
    enum:
        FM_SCALE_BYTES
    ctypedef struct fm_lookup:
        fm_tensor table
        const uint8_t *codes
        int bits
        size_t n_rows, width, slots, layer, offset, max_entries, source
        const uint16_t *places
        int64_t *last_step
        float *mask
        float dropout
    ctypedef struct fm_candidates:
        const float *corrections
        float chance
        size_t count
        uint32_t *chosen
    ctypedef struct fm_network:
        size_t n_layers, n_lookups, n_own_lookups, max_rows, widest
        fm_layer *layers
        fm_lookup *lookups
        int head
        const float *positive_weights
        fm_candidates candidates
        fm_tensor transitions
    ctypedef struct fm_update:
        int rule
        float rate, decay, beta1, beta2, epsilon
    ctypedef struct fm_losses:
        double loss, penalty
    size_t fm_place_buffers(fm_network *net, bint training, char *block)


cdef extern from "network/copies.h" nogil:
    ctypedef struct fm_copied_rows:
        float *shared
        float *own
        float *base
        const uint32_t *rows
        size_t count, width
    ctypedef struct fm_copy:
        fm_copied_rows copied
        const fm_lookup *lookup
        uint32_t patience
        int64_t longest_absence
        uint32_t *uses
        uint32_t *due
    ctypedef struct fm_copies:
        size_t count
        fm_copy *each
        int64_t steps, last_step
    void fm_merge_all(const fm_kernels *, const fm_copies *, double start)


cdef extern from "network/batches.h" nogil:
    ctypedef struct fm_entries:
        const int64_t *starts
        const int32_t *ids
        const float *values
    ctypedef struct fm_examples:
        const float *dense
        const fm_entries *entries
        const int32_t *labels
        const float *targets
        const float *weights
        const uint8_t *follows
    ctypedef struct fm_training:
        fm_update update
        float rate_change, row_scale
        bint mean
        uint64_t seed
        int64_t *steps
        fm_copies *copies
    fm_losses fm_train_rows(
        const fm_kernels *, fm_network *, const fm_examples *, const int64_t *, size_t,
        const fm_training *
    )
    double fm_score_rows(
        const fm_kernels *, const fm_network *, const fm_examples *, const int64_t *, size_t,
        float *
    )


cdef extern from "compiler.h":
    enum:
        FM_LINE_FLOATS


cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct fm_chain:
        size_t width, stride
        float *factors
        float *emissions
        float *forward
        float *backward
    ctypedef struct fm_chain_kernels:
        double (*posterior)(
            const fm_chain *, const float *, size_t, const float *, const uint8_t *, size_t
        ) noexcept nogil
        void (*best_path)(
            int32_t *, float *, size_t, const float *, const uint8_t *, size_t
        ) noexcept nogil
    ctypedef struct kernel_table "fm_kernels":
        fm_chain_kernels chain


cdef extern from "network/spans.h" nogil:
    void fm_decode_spans(int32_t *states, float *scores, size_t n, size_t n_types)
