/* The largest entries in each row of a sparse product, which exists only one row at a time.
 * all.inc includes this once for each type of `real`. */

/* The best k so far, as a heap with the worst of them first. */
typedef struct {
    int64_t *columns;
    real *scores;
    size_t size;
} TYPED(best);

/* As unsigned numbers, the -1 of an empty place loses every tie. */
FM_INLINE int TYPED(beats)(real score, int64_t column, const TYPED(best) * best, size_t at) {
    return score > best->scores[at] ||
           (score == best->scores[at] && (uint64_t)column < (uint64_t)best->columns[at]);
}

static void TYPED(replace_worst)(TYPED(best) * best, real score, int64_t column) {
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < best->size; at = child) {
        if (child + 1 < best->size)
            child += TYPED(beats)(best->scores[child], best->columns[child], best, child + 1);
        if (!TYPED(beats)(score, column, best, child)) break;
        best->scores[at] = best->scores[child];
        best->columns[at] = best->columns[child];
    }
    best->scores[at] = score;
    best->columns[at] = column;
}

/* Offers a sum to the heap unless it is zero, and clears it. */
FM_INLINE void TYPED(take_sum)(TYPED(best) * best, real *sums, size_t column) {
    const real score = sums[column];
    sums[column] = 0;
    if (TYPED(beats)(score, (int64_t)column, best, 0) && score != 0)
        TYPED(replace_worst)(best, score, (int64_t)column);
}

FM_INLINE void TYPED(top_k_row)(TYPED(best) best, const fm_csr *queries, size_t i,
                                const fm_csr *index, real *restrict sums, int wide) {
    const size_t begin = (size_t)queries->starts[i], end = (size_t)queries->starts[i + 1];
    const real *values = index->values;
    size_t visited = 0;
    for (size_t p = begin; p < end; p++) {
        const int64_t *row = index->starts + column_at(queries->columns, p, queries->wide);
        const real weight = ((const real *)queries->values)[p];
        for (size_t q = (size_t)row[0]; q < (size_t)row[1]; q++)
            sums[column_at(index->columns, q, wide)] += weight * values[q];
        visited += (size_t)(row[1] - row[0]);
    }

    /* The heap starts with the first zero sums, since no later zero can beat them. */
    for (size_t at = 0; at < best.size; at++) best.scores[at] = -INFINITY, best.columns[at] = -1;
    for (size_t column = 0, zeros = 0; column < index->n_columns && zeros < best.size; column++)
        if (sums[column] == 0) TYPED(replace_worst)(&best, 0, (int64_t)column), zeros++;
    if (2 * visited > index->n_columns) {
        for (size_t column = 0; column < index->n_columns; column++)
            TYPED(take_sum)(&best, sums, column);
    } else {
        for (size_t p = begin; p < end; p++) {
            const int64_t *row = index->starts + column_at(queries->columns, p, queries->wide);
            for (size_t q = (size_t)row[0]; q < (size_t)row[1]; q++)
                TYPED(take_sum)(&best, sums, column_at(index->columns, q, wide));
        }
    }

    while (best.size > 1) { /* the worst goes to the back, until all are in order */
        const real score = best.scores[--best.size];
        const int64_t column = best.columns[best.size];
        best.scores[best.size] = best.scores[0];
        best.columns[best.size] = best.columns[0];
        TYPED(replace_worst)(&best, score, column);
    }
}

static void TYPED(top_k)(int64_t *columns, void *scores, size_t k, const fm_csr *queries,
                         const fm_csr *index, void *sums) {
    for (size_t i = 0; i < queries->n_rows; i++) {
        const TYPED(best) best = {columns + i * k, (real *)scores + i * k, k};
        if (index->wide) TYPED(top_k_row)(best, queries, i, index, sums, 1);
        else TYPED(top_k_row)(best, queries, i, index, sums, 0);
    }
}
