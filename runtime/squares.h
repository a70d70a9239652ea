/* The sum of squares behind norms and finiteness checks. */
#ifndef RUNTIME_SQUARES_H
#define RUNTIME_SQUARES_H

#include "runtime/tensor.h"

/* Adds the squares of a dense decimal tensor to `sum`, which stays finite if they all are. */
tn_status add_squares(thread_state *thread, const tn_tensor *x, long double *sum,
                      const char *function);

#endif
