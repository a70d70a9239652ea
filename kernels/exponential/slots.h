#ifndef KERNELS_EXPONENTIAL_SLOTS_H
#define KERNELS_EXPONENTIAL_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *exp, *expm1, *log, *log1p, *pow, *sigmoid, *log_sigmoid;
    map_kernel *sigmoid_backward; /* x * conj(sigmoid'(y)), but 0 wherever x is 0 */
} exponential_kernels;

extern exponential_kernels exponential_slots[DTYPE_COUNT];

#endif
