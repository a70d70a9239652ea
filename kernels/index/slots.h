#ifndef KERNELS_INDEX_SLOTS_H
#define KERNELS_INDEX_SLOTS_H

#include "kernels/copy/slots.h"

/* What a list of indices may hold. */
enum { INDEX_NEGATIVE = 1, INDEX_TOO_LARGE = 2, INDEX_DESCENT = 4 };

typedef struct {
    /* For u8: moves rows that have indices. */
    void (*gather)(const moved_rows *rows);
    /* For i64: the INDEX_ bits that apply, where `size` is the least index that is too large. */
    unsigned (*survey)(const int64_t *indices, size_t count, int64_t size);
} index_kernels;

extern index_kernels index_slots[DTYPE_COUNT];

#endif
