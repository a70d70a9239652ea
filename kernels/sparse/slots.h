#ifndef KERNELS_SPARSE_SLOTS_H
#define KERNELS_SPARSE_SLOTS_H

#include "kernels/signatures.h"

/* Dense matrices here are contiguous, unless they have a stride. Complex numbers go to the kernels
 * of their parts, and `width` then counts parts. */

/* out = sparse * dense, where row i has the entries from starts[i] up to starts[i + 1]. */
typedef struct {
    void *out;
    const void *values, *dense;
    const int64_t *starts, *columns;
    size_t entries, width, dense_stride;
    size_t prefetch_distance; /* in entries; 0 for none */
    bool is_complex;
} compressed_product;

/* out[e] = sum(a[rows[e]] * b[columns[e]]) */
typedef struct {
    void *out;
    const void *a, *b;
    const int64_t *rows, *columns;
    ptrdiff_t index_stride;
    size_t width;
    bool is_complex;
} product_samples;

typedef struct {
    /* Each writes the rows or samples in [first, last). */
    void (*multiply)(const compressed_product *product, int64_t first, int64_t last);
    void (*sample)(const product_samples *samples, int64_t first, int64_t last);
} sparse_kernels;

extern sparse_kernels sparse_slots[DTYPE_COUNT];

#endif
