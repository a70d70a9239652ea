#ifndef KERNELS_INDEX_SLOTS_H
#define KERNELS_INDEX_SLOTS_H

#include "kernels/signatures.h"

/* Rows of contiguous bytes, those of the source picked by indices. Strides count bytes. */
typedef struct {
    void *to;
    const void *from;
    ptrdiff_t to_stride, from_stride;
    const int64_t *indices;
    size_t count, bytes;
} indexed_rows;

/* What a list of indices may hold. */
enum { INDEX_NEGATIVE = 1, INDEX_TOO_LARGE = 2, INDEX_DESCENT = 4 };

typedef struct {
    /* For u8: to[i] = from[indices[i]], or zeros for a negative index. */
    void (*gather)(const indexed_rows *rows);
    /* For i64: the INDEX_ bits that apply, where `size` is the least index that is too large. */
    unsigned (*survey)(const int64_t *indices, size_t count, int64_t size);
} index_kernels;

extern index_kernels index_slots[DTYPE_COUNT];

#endif
