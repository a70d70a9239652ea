#ifndef KERNELS_INDEX_SLOTS_H
#define KERNELS_INDEX_SLOTS_H

#include "kernels/signatures.h"

/* Rows of `width` contiguous elements, one side of them picked by valid indices. */
typedef struct {
    void *to;
    const void *from;
    const int64_t *indices;
    size_t count, width;
    ptrdiff_t picked_stride; /* between rows on the picked side; the other side has no gaps */
} indexed_rows;

typedef struct {
    /* to[i] = from[indices[i]] */
    void (*gather)(const indexed_rows *rows);
    /* to[indices[i]] += from[i], in order, for the indices in [first, last). */
    void (*scatter_add)(const indexed_rows *rows, int64_t first, int64_t last);
    /* Whether all indices are in [0, size). */
    bool (*all_below)(const int64_t *indices, size_t count, int64_t size);
} index_kernels;

extern index_kernels index_slots[DTYPE_COUNT];

#endif
