/* The form of elementwise ops, and the short path through dispatch for their commonest calls. */
#ifndef RUNTIME_OPS_ELEMENTWISE_H
#define RUNTIME_OPS_ELEMENTWISE_H

#include "runtime/engines/map.h"
#include "runtime/ops/layouts.h"

/* `dispatch`, for a row of the elementwise form with the operands "v" or "vv". */
tn_tensor *apply_unary(op_id id, tn_tensor *x);
tn_tensor *apply_binary(op_id id, tn_tensor *x, tn_tensor *y);

/* Notes which rows and dtypes have a short path. It follows each change of ISA. */
void find_short_paths(void);

tn_status infer_broadcast(const op_call *call, op_result *result);

/* Starts a form that adds attributes or checks of its own to elementwise_form. */
#define BY_ELEMENT                                                                                 \
    .infer = infer_broadcast, .by_element = true, .apply_to_sparse = map_stored_values

#endif
