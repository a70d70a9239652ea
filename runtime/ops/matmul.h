#ifndef RUNTIME_OPS_MATMUL_H
#define RUNTIME_OPS_MATMUL_H

#include "runtime/core/dispatch.h"
#include "runtime/engines/products.h"

/* The `run` of OP_matmul, OP_linear and their packed twins, with an epilogue unless that is NULL.
 * Its blocks all have `matrix` 0: they see the result as one row-major matrix with the columns of
 * the right operand, which are 1 for a vector. */
tn_status run_matmul_then(const op_call *call, tn_tensor *result, product_epilogue *epilogue,
                          void *context);

#endif
