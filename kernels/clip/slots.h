#ifndef KERNELS_CLIP_SLOTS_H
#define KERNELS_CLIP_SLOTS_H

#include "kernels/signatures.h"

/* Contiguous rows; `out` may be `x`. */
typedef struct {
    const void *x;
    void *out;
    double *norms;
    size_t rows, columns;
    double limit;
} clip_rows_run;

typedef struct {
    map_kernel *by_value;        /* of x, min, max */
    map_kernel *where_unclipped; /* of a gradient, x, min, max */
    map_kernel *multiply_twice;  /* (x y) z */
    /* Finishes as long double, whose range holds the square of any f64. */
    const reducer *sum_of_squares;
    /* Gives up, with false, at a sum of squares or a factor that the lane type cannot hold. */
    bool (*clip_rows)(const clip_rows_run *run);
} clip_kernels;

extern clip_kernels clip_slots[DTYPE_COUNT];

#endif
