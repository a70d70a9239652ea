#ifndef KERNELS_REDUCE_SLOTS_H
#define KERNELS_REDUCE_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    const reducer *sum, *mean, *prod, *max, *min, *log_sum_exp;
    const reducer *argmax, *argmin, *count_non_zero; /* finish as i64 */
    const reducer *squared_deviations;               /* finishes as f64 */
    map_kernel *ties;         /* 1 where x equals y or is NaN, and 0 elsewhere */
    map_kernel *relative_exp; /* exp(x - y) for x <= y; 0 where x is -inf, and 1 where it is +inf */
} reduce_kernels;

extern reduce_kernels reduce_slots[DTYPE_COUNT];

#endif
