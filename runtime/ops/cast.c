#include "runtime/ops/cast.h"

#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"

static tn_status infer_cast(const op_call *call, op_result *result) {
    result->dtype = *(const tn_dtype *)call->attributes;
    result->shape = call->inputs[0]->shape;
    return check_dtype(call->name, "the result", result->dtype, DTYPES_PLAIN);
}

static tn_status run_cast(const op_call *call, tn_tensor *result) {
    convert_tensor(result, call->inputs[0]);
    if (call->dtype == TN_BOOL && result->dtype == TN_BOOL)
        normalize_bools(result->data, (size_t)result->count);
    return TN_OK;
}

const op_form cast_form = {
    .infer = infer_cast, .run = run_cast, .attribute_bytes = sizeof(tn_dtype)};

tn_tensor *tn_cast(tn_tensor *x, tn_dtype dtype) { return DISPATCH(OP_cast, &dtype, x); }

tn_tensor *cast_if_needed(tn_tensor *x, tn_dtype dtype) {
    return x && x->dtype == dtype && !x->is_number ? x : tn_cast(x, dtype);
}

tn_tensor *widened(tn_tensor *x) {
    return x && dtype_in(x->dtype, DTYPES_HALF) ? tn_cast(x, TN_F32) : x;
}
