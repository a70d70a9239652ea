#ifndef KERNELS_NORMALIZE_SLOTS_H
#define KERNELS_NORMALIZE_SLOTS_H

#include "kernels/signatures.h"

/* A row of sums is padded to whole vectors. */
static inline size_t sums_stride(size_t width) { return (width + 15) / 16 * 16; }

/* Contiguous rows, with a gain and a bias for each column. No size is 0, and `out` may be x. */
typedef struct {
    void *out; /* the result; going backward, the gradient of x */
    const void *x, *gain, *bias, *gradient;
    size_t rows, width;
    void *sums; /* backward: these rows' gradient of the gain, and one of a bias */

    /* Along rows */
    bool centred; /* false: no mean is taken off, and there is no bias */
    double epsilon;

    /* Along columns */
    const void *statistics; /* a row of means, then one of inverse deviations */
    size_t all_rows;        /* of the batch that these are a part of */
} normalize_block;

typedef void normalize_kernel(const normalize_block *block);

typedef struct {
    normalize_kernel *rows, *rows_backward;
    normalize_kernel *columns;
    normalize_kernel *column_moments;   /* fills `sums` with those of x - gain, and of its square */
    normalize_kernel *column_sums;      /* fills `sums` */
    normalize_kernel *columns_backward; /* reads the `sums` of the whole batch */
    /* Of padded rows. `out` may be the first. */
    void (*add_rows)(void *out, const void *rows, size_t count, size_t width);
} normalize_kernels;

extern normalize_kernels normalize_slots[DTYPE_COUNT];

#endif
