/* The form of elementwise ops, and the short path through dispatch for their commonest calls. */
#ifndef RUNTIME_ELEMENTWISE_H
#define RUNTIME_ELEMENTWISE_H

#include "runtime/dispatch.h"

/* `dispatch`, for a row of the elementwise form with the operands "v" or "vv". */
tn_tensor *apply_unary(op_id id, tn_tensor *x);
tn_tensor *apply_binary(op_id id, tn_tensor *x, tn_tensor *y);

/* Notes which rows and dtypes have a short path. It follows each change of ISA. */
void find_short_paths(void);

/* The two halves of elementwise_form, for forms that add attributes or checks of their own. The
 * kernel gets the call's attributes. */
tn_status infer_broadcast(const op_call *call, op_result *result);
tn_status run_elementwise(const op_call *call, tn_tensor *result);

#endif
