#ifndef KERNELS_CLIP_SLOTS_H
#define KERNELS_CLIP_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *by_value;        /* of x, min, max */
    map_kernel *where_unclipped; /* of a gradient, x, min, max */
    map_kernel *multiply_twice;  /* (x y) z */
    /* Finishes as long double, whose range holds the square of any f64. */
    const reducer *sum_of_squares;
} clip_kernels;

extern clip_kernels clip_slots[DTYPE_COUNT];

#endif
