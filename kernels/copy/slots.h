#ifndef KERNELS_COPY_SLOTS_H
#define KERNELS_COPY_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *run;
    /* Copies between matrices that do not overlap. */
    void (*tile)(const matrix *to, const matrix *from, size_t rows, size_t columns);
} copy_kernels;

extern copy_kernels copy_slots[DTYPE_COUNT];

#endif
