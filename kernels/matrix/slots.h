#ifndef KERNELS_MATRIX_SLOTS_H
#define KERNELS_MATRIX_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    /* Of `count` contiguous elements, a multiple of 3. `out` overlaps no input. */
    void (*cross)(void *out, const void *a, const void *b, size_t count);
} matrix_kernels;

extern matrix_kernels matrix_slots[DTYPE_COUNT];

#endif
