/* The norms that clipping goes by, as f64. */
#include <float.h>
#include <math.h>

#include "runtime/core/dispatch.h"
#include "runtime/engines/squares.h"

/* The root of a long double takes several times as long as that of a double. */
static double root_of(long double sum) {
    return sum >= DBL_MIN && sum <= DBL_MAX ? sqrt((double)sum) : (double)sqrtl(sum);
}

static tn_status infer_global_norm(const op_call *call, op_result *result) {
    (void)call;
    result->shape.rank = 0;
    return TN_OK;
}

static tn_status run_global_norm(const op_call *call, tn_tensor *result) {
    long double sum = 0;
    const tn_status status =
        add_squares_of_list(call->thread, call->inputs, call->count, &sum, call->name);
    *(double *)result->data = root_of(sum);
    return status;
}

static axis_set axes_of(const op_call *call) { return *(const axis_set *)call->attributes; }

static tn_status infer_norms_along(const op_call *call, op_result *result) {
    reduce_shape(&result->shape, &call->inputs[0]->shape, axes_of(call), true);
    return TN_OK;
}

static tn_status run_norms_along(const op_call *call, tn_tensor *result) {
    long double *sums =
        memory_allocate_array(call->thread, (size_t)result->count, sizeof *sums, call->name);
    if (!sums) return TN_ERROR_MEMORY;
    const tn_status status =
        squares_along(call->thread, call->inputs[0], axes_of(call), sums, call->name);
    for (int64_t i = 0; !status && i < result->count; i++)
        ((double *)result->data)[i] = root_of(sums[i]);
    memory_free(call->thread, sums);
    return status;
}

const op_form global_norm_form = {.infer = infer_global_norm, .run = run_global_norm};
const op_form norms_along_form = {
    .infer = infer_norms_along, .run = run_norms_along, .attribute_bytes = sizeof(axis_set)};
