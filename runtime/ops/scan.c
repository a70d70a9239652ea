#include "runtime/ops/scan.h"

#include "runtime/base/element.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/scanning.h"

static tn_status infer_scan(const op_call *call, op_result *result) {
    const scan_attributes *along = call->attributes;
    result->shape = call->inputs[0]->shape;
    if (check_flags(call->name, along->flags, TN_EXCLUSIVE | TN_REVERSE)) return TN_ERROR_ARGUMENT;
    return resolve_axis(call->name, along->axis, result->shape.rank) < 0 ? TN_ERROR_SHAPE : TN_OK;
}

/* `dtype` is what the kernels see: that of the operands, or of their parts. */
static tn_status run_scanner(const op_call *call, tn_tensor *result, tn_dtype dtype,
                             const reducer *totals, int identity) {
    if (result->count == 0) return TN_OK;
    const scan_attributes *along = call->attributes;
    any_element leading;
    element_from_number(call->name, dtype, identity, &leading);
    const tn_dtype carried = dtype_in(dtype, DTYPES_COMPLEX) ? TN_C128 : TN_F64;
    const bool widens = call->op == &op_table[OP_cumprod] && dtype_in(dtype, DTYPES_INEXACT);
    const scanning job = {
        .scanner = *(const scanner *const *)kernel_slot(call->op, computing_dtype(dtype)),
        .totals = totals,
        .wide_totals = widens ? reduce_slots[carried].prod : NULL,
        .wide_scanner = widens ? scan_slots[carried].cumprod : NULL,
        .operands = {result, call->inputs[0], call->count > 1 ? call->inputs[1] : NULL},
        .axis = resolve_axis(call->name, along->axis, result->shape.rank),
        .reverse = along->flags & TN_REVERSE,
        .by_parts = dtype != call->dtype,
        .leading = along->flags & TN_EXCLUSIVE ? &leading : NULL,
        .cost = call->op->cost};
    return scan(call->thread, &job, call->name);
}

static tn_status run_cumsum(const op_call *call, tn_tensor *result) {
    const tn_dtype part = part_dtype(call->dtype);
    return run_scanner(call, result, part, reduce_slots[computing_dtype(part)].sum, 0);
}

static tn_status run_cumprod(const op_call *call, tn_tensor *result) {
    return run_scanner(call, result, call->dtype, reduce_slots[computing_dtype(call->dtype)].prod,
                       1);
}

static tn_status run_recurrence(const op_call *call, tn_tensor *result) {
    return run_scanner(call, result, call->dtype, NULL, 0);
}

const op_form cumsum_form = {
    .infer = infer_scan, .run = run_cumsum, .attribute_bytes = sizeof(scan_attributes)};
const op_form cumprod_form = {
    .infer = infer_scan, .run = run_cumprod, .attribute_bytes = sizeof(scan_attributes)};
const op_form recurrence_form = {
    .infer = infer_scan, .run = run_recurrence, .attribute_bytes = sizeof(scan_attributes)};

tn_tensor *tn_cumsum(tn_tensor *x, int axis, unsigned flags) {
    return DISPATCH(OP_cumsum, (&(scan_attributes){axis, flags}), x);
}
tn_tensor *tn_cumprod(tn_tensor *x, int axis, unsigned flags) {
    return DISPATCH(OP_cumprod, (&(scan_attributes){axis, flags}), x);
}
tn_tensor *recurrence(tn_tensor *terms, tn_tensor *factors, int axis, unsigned flags) {
    return DISPATCH(OP_recurrence, (&(scan_attributes){axis, flags | TN_EXCLUSIVE}), terms,
                    factors);
}
