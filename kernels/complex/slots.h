#ifndef KERNELS_COMPLEX_SLOTS_H
#define KERNELS_COMPLEX_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *conjugate, *real, *imag, *angle;
    map_kernel *from_parts; /* in the slot of the parts' dtype */
} complex_kernels;

extern complex_kernels complex_slots[DTYPE_COUNT];

#endif
