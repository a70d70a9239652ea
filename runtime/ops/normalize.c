/* Layer and RMS normalization, which see x as rows as wide as the gain. */
#include "runtime/ops/normalize.h"

#include <float.h>

#include "runtime/base/pool.h"
#include "runtime/engines/bypass.h"
#include "runtime/engines/move.h"
#include "runtime/engines/normalizing.h"
#include "runtime/engines/widening.h"

/* Sums down more rows than SUMMED_ROWS would drift. */
enum { SUMMED_ROWS = 32, LONGEST_TASK = 1 << 17 };
enum { X, GAIN, BIAS, GRADIENT = BIAS };

tn_status infer_normalize(const op_call *call, op_result *result) {
    const tn_shape *x = &call->inputs[0]->shape;
    const tn_shape *gain = &call->inputs[1]->shape;
    const normalize_attributes *how = call->attributes;
    result->shape = *x;
    bool fits = gain->rank > 0 && gain->rank <= x->rank;
    for (int64_t i = 1; fits && i <= gain->rank; i++)
        fits = gain->dims[gain->rank - i] == x->dims[x->rank - i];
    if (!fits)
        return fail(call->name, TN_ERROR_SHAPE, "the gain %s is not one or more last axes of %s",
                    SHAPE_TEXT(*gain), SHAPE_TEXT(*x));
    if (how->centred && !same_shape(gain, &call->inputs[2]->shape))
        return fail(call->name, TN_ERROR_SHAPE, "the gain %s and the bias %s differ",
                    SHAPE_TEXT(*gain), SHAPE_TEXT(call->inputs[2]->shape));
    if (how->epsilon >= 0 && how->epsilon <= FLT_MAX) return TN_OK;
    return fail(call->name, TN_ERROR_RANGE, "epsilon %g is negative or not finite in f32",
                how->epsilon);
}

tn_status infer_normalize_backward(const op_call *call, op_result *results) {
    results[X].shape = call->inputs[X]->shape;
    results[GAIN].shape = results[BIAS].shape = call->inputs[GAIN]->shape;
    if (!((const normalize_attributes *)call->attributes)->centred)
        results[BIAS].dtype = TN_NO_DTYPE;
    return TN_OK;
}

/* The kernels take short rows in groups. */
static normalize_pass pass_of(const op_call *call, tn_tensor *out) {
    const normalize_attributes *how = call->attributes;
    const int64_t width = call->inputs[GAIN]->count, bytes = (int64_t)tensor_bytes(out);
    const bool has_whole_lines =
        out->dtype == call->dtype && width % 64 == 0 && (uintptr_t)out->data % LINE_BYTES == 0;
    return (normalize_pass){
        .kernel = *(normalize_kernel *const *)kernel_slot(call->op, call->dtype),
        .block = {.width = (size_t)width,
                  .gain = call->inputs[GAIN]->data,
                  .centred = how->centred,
                  .bypasses = has_whole_lines && bypasses_cache(bytes, bytes),
                  .epsilon = how->epsilon},
        .x = call->inputs[X],
        .out = out,
        .images = 1,
        .chunk_rows = (int64_t)group_rows((size_t)width * dtype_size(call->dtype),
                                          call->op->form->run_several)};
}

static tn_status normalize(const op_call *call, tn_tensor *result) {
    normalize_pass pass = pass_of(call, result);
    const int64_t width = (int64_t)pass.block.width;
    const int workers = pool_workers((double)result->count * call->op->cost);
    /* In whole groups, each row keeps its lane, and so its NaNs. */
    pass.task_rows =
        round_up(pool_task_items(result->count / width, workers, divide_up(LONGEST_TASK, width)),
                 pass.chunk_rows);
    if (pass.block.centred) pass.block.bias = call->inputs[BIAS]->data;
    return run_normalize_pass(call, &pass);
}

static tn_status run_normalize(const op_call *call, tn_tensor *result) {
    return run_in_parts(call, result, 1 << X, normalize);
}

/* What differentiate needs beyond the gradient of x. The attributes come first. */
typedef struct {
    normalize_attributes how;
    double *totals;
} backward_context;

static tn_status differentiate(const op_call *call, tn_tensor *result) {
    normalize_pass pass = pass_of(call, result);
    pass.gradient = call->inputs[GRADIENT];
    pass.task_rows = SUMMED_ROWS;
    pass.totals = ((const backward_context *)call->attributes)->totals;
    return run_normalize_pass(call, &pass);
}

static tn_status run_backward(const op_call *call, tn_tensor *const *results) {
    const size_t width = (size_t)results[GAIN]->count, stride = sums_stride(width);
    const backward_context context = {
        *(const normalize_attributes *)call->attributes,
        memory_allocate_array(call->thread, 2 * stride, sizeof(double), call->name)};
    if (!context.totals) return call->thread->error;
    op_call summing = *call;
    summing.attributes = &context;
    const tn_status status =
        run_in_parts(&summing, results[X], 1 << X | 1 << GRADIENT, differentiate);
    for (size_t i = GAIN; !status && i <= BIAS && results[i]; i++) {
        if (results[X]->count)
            store_doubles(call->dtype, results[i]->data, context.totals + (i - GAIN) * stride,
                          width);
        else
            zero_tensor(results[i]);
    }
    memory_free(call->thread, context.totals);
    return status;
}

const op_form row_norm_form = {.infer = infer_normalize,
                               .run = run_normalize,
                               .attribute_bytes = sizeof(normalize_attributes)};
const op_form row_norm_backward_form = {.infer = infer_normalize_backward,
                                        .run_several = run_backward,
                                        .result_count = 3,
                                        .attribute_bytes = sizeof(normalize_attributes)};

tn_tensor *tn_layer_norm(tn_tensor *x, tn_tensor *gain, tn_tensor *bias, double epsilon) {
    STANDARD_FLOAT_MODE;
    const normalize_attributes how = {.epsilon = epsilon, .centred = true};
    return DISPATCH(OP_layer_norm, &how, x, gain, bias);
}

tn_tensor *tn_rms_norm(tn_tensor *x, tn_tensor *gain, double epsilon) {
    STANDARD_FLOAT_MODE;
    const normalize_attributes how = {.epsilon = epsilon};
    return DISPATCH(OP_rms_norm, &how, x, gain);
}

tn_status normalize_backward(tn_tensor *x, tn_tensor *gain, tn_tensor *gradient,
                             tn_tensor *statistics, const normalize_attributes *how,
                             tn_tensor **gradients) {
    if (!statistics)
        return DISPATCH_SEVERAL(OP_row_norm_backward, how, gradients, x, gain, gradient);
    return DISPATCH_SEVERAL(OP_channel_norm_backward, how, gradients, x, gain, gradient,
                            statistics);
}
