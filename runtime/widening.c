#include "runtime/widening.h"

#include "runtime/move.h"

tn_status run_widened(const op_call *call, tn_tensor *result, input_layout layout,
                      tn_status (*run)(const op_call *call, tn_tensor *result)) {
    if (!result->count) return TN_OK;
    tn_tensor *inputs[WIDENED_MAX_INPUTS] = {NULL};
    op_call wide = *call;
    wide.inputs = inputs;
    wide.dtype = computing_dtype(call->dtype);
    tn_tensor *out = wide.dtype == result->dtype
                         ? tensor_retain(result)
                         : tensor_new(call->thread, wide.dtype, &result->shape, call->name);
    bool ready = out;
    for (size_t i = 0; ready && i < call->count; i++) {
        tn_tensor *x = call->inputs[i];
        inputs[i] = layout == STRIDED_INPUTS && x->dtype == wide.dtype
                        ? tensor_retain(x)
                        : contiguous_as(call->thread, x, wide.dtype, call->name);
        ready = inputs[i];
    }
    const tn_status status = ready ? run(&wide, out) : call->thread->error;
    if (!status && out != result) convert_tensor(result, out);
    for (size_t i = 0; i < call->count; i++) tensor_drop(call->thread, inputs[i]);
    tensor_drop(call->thread, out);
    return status;
}
