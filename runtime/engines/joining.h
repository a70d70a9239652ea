/* Concatenating and stacking. The result is a matrix, in which each input takes some columns. */
#ifndef RUNTIME_ENGINES_JOINING_H
#define RUNTIME_ENGINES_JOINING_H

#include "runtime/core/dispatch.h"

/* The columns are `axis` of the result and those after it. The result is not empty. */
tn_status join_inputs(const op_call *call, int axis, tn_tensor *result);

#endif
