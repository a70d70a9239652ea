#ifndef KERNELS_REDUCE_SLOTS_H
#define KERNELS_REDUCE_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    const reducer *sum, *mean, *max, *min;
    const reducer *argmax, *argmin; /* finish as i64 */
} reduce_kernels;

extern reduce_kernels reduce_slots[DTYPE_COUNT];

#endif
