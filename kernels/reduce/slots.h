#ifndef KERNELS_REDUCE_SLOTS_H
#define KERNELS_REDUCE_SLOTS_H

#include "kernels/signatures.h"

/* No sum of numbers that are scaled by this overflows. */
#define SUM_DAMPING 0x1p-64

/* A stack is `count` matrices of `length` rows and `width` columns. Each is reduced to one row, and
 * those lie end to end in `out`. No size is 0. The kernels of f32 take halves too, if `width` is at
 * least LEAST_HALF_STACK_WIDTH. */
enum { LEAST_HALF_STACK_WIDTH = 16 };
typedef struct {
    void *out;
    const void *data;
    tn_dtype stored;
    size_t count, length, width;
    ptrdiff_t matrix_stride, row_stride;
} reduce_stack;

/* Returns false if a sum is not finite. */
typedef bool stack_kernel(const reduce_stack *stack);

typedef struct {
    stack_kernel *whole; /* gives final results, as a reducer's `finish` does */
    stack_kernel *part;  /* NULL, or gives partial results that a reducer can take as elements */
} stack_reducer;

typedef struct {
    stack_reducer sum, mean, max, min, argmax, argmin;
} stack_reducers;

typedef struct {
    stack_reducers stacked; /* any may be NULL */
    const reducer *sum, *mean, *prod, *max, *min, *log_sum_exp;
    const reducer *argmax, *argmin, *count_non_zero; /* finish as i64 */
    const reducer *squared_deviations;               /* finishes as f64 */
    map_kernel *ties;         /* 1 where x equals y or is NaN, and 0 elsewhere */
    map_kernel *relative_exp; /* exp(x - y) for x <= y; 0 where x is -inf, and 1 where it is +inf */
    map_kernel *damp;         /* x SUM_DAMPING */
    map_kernel *restore;      /* x where it is finite, and y / SUM_DAMPING elsewhere */
    bool (*are_finite)(const void *data, size_t count, tn_dtype dtype); /* f32's takes bf16 too */
} reduce_kernels;

extern reduce_kernels reduce_slots[DTYPE_COUNT];

#endif
