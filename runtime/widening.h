/* For ops whose kernels take whole tensors of f32 or f64. */
#ifndef RUNTIME_WIDENING_H
#define RUNTIME_WIDENING_H

#include "runtime/dispatch.h"

enum { WIDENED_MAX_INPUTS = 4 };

typedef enum { CONTIGUOUS_INPUTS, STRIDED_INPUTS } input_layout;

/* Calls `run` with the operands and the result in the computing dtype, so that a half rounds once.
 * It copies only operands that need it, and skips an empty result. */
tn_status run_widened(const op_call *call, tn_tensor *result, input_layout layout,
                      tn_status (*run)(const op_call *call, tn_tensor *result));

#endif
