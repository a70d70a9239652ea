/* The elementwise quantized ops. Their kernels see codes as i32, by way of the staging. */
#include "runtime/ops/quantize.h"

#include "runtime/core/dispatch.h"
#include "runtime/engines/iterator.h"
#include "runtime/ops/make.h"

static encoding encoding_for(tn_dtype dtype, quantized_range range) {
    const double codes = (double)((int64_t)1 << 8 * dtype_size(dtype));
    const double lowest = dtype_in(computing_dtype(dtype), DTYPES_SIGNED) ? -codes / 2 : 0;
    const double scale = (codes - 1) / (range.max - range.min);
    return (encoding){scale, lowest - round_half_away(range.min * scale), lowest,
                      lowest + codes - 1};
}

encoding encoding_of(const tn_tensor *x) { return encoding_for(x->dtype, x->range); }

static tn_status check_encoding(const char *function, tn_dtype dtype, quantized_range range) {
    if (check_dtype(function, "the codes", dtype, DTYPES_QUANTIZED)) return TN_ERROR_DTYPE;
    const float width = range.max - range.min;
    if (width > 0 && isfinite(width)) return TN_OK;
    return fail(function, TN_ERROR_RANGE,
                "the range [%g, %g] needs a positive width that f32 holds", range.min, range.max);
}

static iterator_operand codes_in(const tn_tensor *x) {
    map_kernel *widen =
        x->dtype == TN_QI32 ? NULL : cast_slots[computing_dtype(x->dtype)].to[TN_I32];
    return whole_tensor(x, (staging){x->dtype, sizeof(int32_t), widen});
}

static iterator_operand codes_out(const tn_tensor *x) {
    map_kernel *narrow =
        x->dtype == TN_QI32 ? NULL : cast_slots[TN_I32].to[computing_dtype(x->dtype)];
    return whole_tensor(x, (staging){x->dtype, sizeof(int32_t), narrow});
}

static tn_status recode(map_kernel *kernel, int cost, recoding how, iterator_operand to,
                        iterator_operand from) {
    iteration job;
    job.kernel = kernel;
    job.attributes = &how;
    job.cost = cost;
    job.count = 2;
    job.operands[0] = to;
    job.operands[1] = from;
    iterate(&job);
    return TN_OK;
}

static tn_status infer_quantize(const op_call *call, op_result *result) {
    const quantize_attributes *wanted = call->attributes;
    result->dtype = wanted->dtype;
    result->range = wanted->range;
    result->shape = call->inputs[0]->shape;
    return check_encoding(call->name, wanted->dtype, wanted->range);
}

static tn_status run_quantize(const op_call *call, tn_tensor *result) {
    return recode(quantize_slots[computing_dtype(call->dtype)].encode, call->op->cost,
                  (recoding){.to = encoding_of(result)}, codes_out(result),
                  whole_tensor(call->inputs[0], staging_in(call->dtype)));
}

static tn_status infer_dequantize(const op_call *call, op_result *result) {
    result->dtype = TN_F32;
    result->shape = call->inputs[0]->shape;
    return TN_OK;
}

static tn_status run_dequantize(const op_call *call, tn_tensor *result) {
    const tn_tensor *x = call->inputs[0];
    return recode(quantize_slots[TN_I32].decode, call->op->cost, (recoding){.from = encoding_of(x)},
                  whole_tensor(result, staging_as_is(TN_F32)), codes_in(x));
}

static tn_status infer_fake_quantize(const op_call *call, op_result *result) {
    const tn_status status = infer_quantize(call, result);
    result->dtype = call->dtype;
    return status;
}

static tn_status run_fake_quantize(const op_call *call, tn_tensor *result) {
    const quantize_attributes *wanted = call->attributes;
    const encoding codes = encoding_for(wanted->dtype, wanted->range);
    return recode(quantize_slots[computing_dtype(call->dtype)].round_trip, call->op->cost,
                  (recoding){codes, codes}, whole_tensor(result, staging_out(call->dtype)),
                  whole_tensor(call->inputs[0], staging_in(call->dtype)));
}

static bool keeps_range(const op_call *call) {
    const quantize_attributes *wanted = call->attributes;
    const quantized_range own = call->inputs[0]->range;
    return wanted->dtype == call->dtype && own.max >= 0 && own.min <= wanted->range.max;
}

static tn_status infer_relu_x(const op_call *call, op_result *result) {
    const float max_value = ((const quantize_attributes *)call->attributes)->range.max;
    if (!(max_value > 0 && isfinite(max_value)))
        return fail(call->name, TN_ERROR_RANGE, "max_value is %g, not positive and finite",
                    max_value);
    const tn_status status = infer_quantize(call, result);
    if (keeps_range(call)) result->range = call->inputs[0]->range;
    return status;
}

static tn_status run_relu_x(const op_call *call, tn_tensor *result) {
    const tn_tensor *x = call->inputs[0];
    recoding how = {encoding_of(x), encoding_of(result)};
    if (!keeps_range(call))
        return recode(quantize_slots[TN_I32].encode, op_table[OP_quantize].cost, how,
                      codes_out(result), codes_in(x));
    const quantized_range bounds = ((const quantize_attributes *)call->attributes)->range;
    how.to.lowest = code_of(how.from, bounds.min);
    how.to.highest = code_of(how.from, bounds.max);
    const staging as_is = staging_as_is(x->dtype);
    return recode(quantize_slots[computing_dtype(x->dtype)].clamp, call->op->cost, how,
                  whole_tensor(result, as_is), whole_tensor(x, as_is));
}

const op_form quantize_form = {
    .infer = infer_quantize, .run = run_quantize, .attribute_bytes = sizeof(quantize_attributes)};
const op_form dequantize_form = {.infer = infer_dequantize, .run = run_dequantize};
const op_form fake_quantize_form = {.infer = infer_fake_quantize,
                                    .run = run_fake_quantize,
                                    .attribute_bytes = sizeof(quantize_attributes)};
const op_form quantized_relu_x_form = {
    .infer = infer_relu_x, .run = run_relu_x, .attribute_bytes = sizeof(quantize_attributes)};

tn_tensor *tn_from_quantized(tn_dtype dtype, tn_shape shape, const void *codes, float min,
                             float max) {
    STANDARD_FLOAT_MODE;
    const quantized_range range = {min, max};
    if (check_encoding("from_quantized", dtype, range)) return NULL;
    thread_state *thread = current_thread();
    tn_tensor *x = copy_from_data(thread, dtype, &shape, codes, "from_quantized");
    if (x) x->range = range;
    return adopt(thread, x);
}

tn_status tn_quantized_range(tn_tensor *x, float *min, float *max) {
    if (!is_given(x)) return fail_null("quantized_range");
    if (!min || !max)
        return fail("quantized_range", TN_ERROR_ARGUMENT, "%s is NULL", min ? "max" : "min");
    if (check_dtype("quantized_range", "the tensor", x->dtype, DTYPES_QUANTIZED))
        return TN_ERROR_DTYPE;
    *min = x->range.min;
    *max = x->range.max;
    return TN_OK;
}

tn_tensor *tn_quantize(tn_tensor *x, tn_dtype dtype, float min, float max) {
    STANDARD_FLOAT_MODE;
    const quantize_attributes wanted = {dtype, {min, max}};
    return DISPATCH(OP_quantize, &wanted, x);
}

tn_tensor *tn_dequantize(tn_tensor *x) { return DISPATCH(OP_dequantize, NULL, x); }

tn_tensor *tn_fake_quantize(tn_tensor *x, tn_dtype dtype, float min, float max) {
    STANDARD_FLOAT_MODE;
    const quantize_attributes wanted = {dtype, {min, max}};
    return DISPATCH(OP_fake_quantize, &wanted, x);
}

tn_tensor *tn_quantized_relu_x(tn_tensor *features, float max_value, tn_dtype dtype) {
    STANDARD_FLOAT_MODE;
    const quantize_attributes wanted = {dtype, {0, max_value}};
    return DISPATCH(OP_quantized_relu_x, &wanted, features);
}
