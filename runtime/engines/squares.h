/* The sum of squares behind norms. */
#ifndef RUNTIME_ENGINES_SQUARES_H
#define RUNTIME_ENGINES_SQUARES_H

#include "runtime/base/pool.h"
#include "runtime/core/tensor.h"

/* Adds the squares of dense floating-point tensors of one dtype to `sum`, which stays finite if
 * they all are. */
tn_status add_squares_of_list(thread_state *thread, tn_tensor *const *list, size_t count,
                              long double *sum, const char *function);

/* Writes the sum of squares along `axes` for each position on the others, in row-major order. */
tn_status squares_along(thread_state *thread, const tn_tensor *x, axis_set axes, long double *sums,
                        const char *function);

/* Whether one kernel call takes all of `x`. A model has many small parameters: planning for each
 * would cost more than the work, and threads do better to share out the list. */
static inline bool is_one_task(const tn_tensor *x) {
    return x->contiguous && x->count && x->count < (int64_t)4 * WORK_PER_THREAD &&
           !dtype_in(x->dtype, DTYPES_HALF);
}

#endif
