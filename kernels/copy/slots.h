#ifndef KERNELS_COPY_SLOTS_H
#define KERNELS_COPY_SLOTS_H

#include "kernels/signatures.h"

/* Rows of contiguous bytes. Strides count bytes. */
typedef struct {
    void *to;
    const void *from;
    ptrdiff_t to_stride, from_stride;
    const int64_t *indices; /* to[i] = from[indices[i]], or zeros if that is negative; or NULL */
    size_t count, bytes;
    bool stream; /* the result will not fit in the cache. See finish_streaming. */
} moved_rows;

/* See fetch_list.h. */
typedef struct fetch_list fetch_list;
typedef struct drained_rows drained_rows;

/* From this length on, a row is worth aligning its stores for. */
enum { LONG_ROW_BYTES = 512 };

typedef struct {
    map_kernel *run;
    /* Copies between matrices that do not overlap. */
    void (*tile)(const matrix *to, const matrix *from, size_t rows, size_t columns);
    /* For u8. Rows of any length, but meant for long ones. */
    void (*rows)(const moved_rows *rows);
    /* For u8. Writes rows with non-temporal stores, and meanwhile prefetches from `ahead`. */
    void (*drain)(const drained_rows *rows, fetch_list *ahead);
} copy_kernels;

extern copy_kernels copy_slots[DTYPE_COUNT];

#endif
