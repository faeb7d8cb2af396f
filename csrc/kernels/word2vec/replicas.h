/* Merging the changes that replicas made to the same rows. */
#ifndef FM_KERNELS_REPLICAS_H
#define FM_KERNELS_REPLICAS_H

#include <stddef.h>
#include <stdint.h>

/* Some rows of a matrix. */
typedef struct {
    float *matrix;
    size_t stride;
    const uint32_t *rows;
} fm_chosen_rows;

static inline float *fm_chosen_row(fm_chosen_rows chosen, size_t i) {
    return chosen.matrix ? chosen.matrix + chosen.rows[i] * chosen.stride : NULL;
}

/* Between MPI ranks, a row's change travels as a record: a byte for each number, any padding, and
 * this trailer. A byte b stands for (b - 128) * scale. The scale has 16 significant bits, so that
 * product is exact, and ranks get the same sums whether or not their CPU fuses multiply and add. */
typedef struct {
    float scale;
    uint32_t place; /* among the chosen rows */
} fm_record_trailer;

/* The padding lets any target read and write the bytes as whole vectors. */
static inline size_t fm_record_size(size_t dim) {
    const size_t least = dim + sizeof(fm_record_trailer), whole_vectors = (dim + 15) / 16 * 16;
    return least > whole_vectors ? least : whole_vectors;
}

/* Records in rising order of place. A row that has none has not changed. */
typedef struct {
    const uint8_t *next;
    size_t left;
} fm_records;

typedef struct {
    /* totals = adasum(totals, values - bases, damping), row by row. `bases` may have no matrix. */
    void (*combine)(fm_chosen_rows totals, fm_chosen_rows values, fm_chosen_rows bases,
                    const float *damping, size_t n, size_t dim);
    /* out = a + (b - less), where `b` and `less` may have no matrix. */
    void (*add)(fm_chosen_rows out, fm_chosen_rows a, fm_chosen_rows b, fm_chosen_rows less, size_t n,
                size_t dim);
    /* Writes a record of values - bases for each row that has changed, and returns how many. `scales`
     * has the latest record's scale for each row of `bases`, and is updated. A change no larger than
     * that may be only what the record rounded off, so it waits. */
    size_t (*pack)(uint8_t *out, fm_chosen_rows values, fm_chosen_rows bases, float *scales, size_t n, size_t dim);
    /* Joins each row's records by Adasum, in the order of the lists, which it uses up. Returns how
     * many records it wrote. `scratch` holds 2 * dim floats. */
    size_t (*join)(uint8_t *out, fm_records *lists, size_t n_lists, const float *damping, float *scratch,
                   size_t n, size_t dim);
    /* bases += joined, and values += joined - own. `bases` may have no matrix. */
    void (*unpack)(fm_chosen_rows values, fm_chosen_rows bases, fm_records joined, fm_records own, size_t n,
                   size_t dim);
} fm_replica_kernels;

#endif
