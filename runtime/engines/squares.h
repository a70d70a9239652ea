/* The sum of squares behind norms. */
#ifndef RUNTIME_ENGINES_SQUARES_H
#define RUNTIME_ENGINES_SQUARES_H

#include "runtime/core/tensor.h"

/* Adds the squares of dense floating-point tensors of one dtype to `sum`, which stays finite if
 * they all are. */
tn_status add_squares_of_list(thread_state *thread, tn_tensor *const *list, size_t count,
                              long double *sum, const char *function);

/* Writes the sum of squares along `axes` for each position on the others, in row-major order. */
tn_status squares_along(thread_state *thread, const tn_tensor *x, axis_set axes, long double *sums,
                        const char *function);

#endif
