#include "runtime/ops/clip.h"

#include <math.h>

#include "runtime/dispatch.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/cast.h"
#include "runtime/squares.h"

/* Even 2^62 elements raise a norm by only 2^31. */
enum { SHIFT = 60 };

static tn_status infer_scalar(const op_call *call, op_result *result) {
    (void)call;
    result->shape.rank = 0;
    return TN_OK;
}

static tn_status run_scaled_norm(const op_call *call, tn_tensor *result) {
    long double sum = 0;
    for (size_t i = 0; i < call->count; i++)
        if (add_squares(call->thread, call->inputs[i], &sum, call->name)) return TN_ERROR_MEMORY;
    const int shift = ((const norm_attributes *)call->attributes)->shift;
    *(double *)result->data = (double)(shift ? ldexpl(sqrtl(sum), -shift) : sqrtl(sum));
    return TN_OK;
}

const op_form scaled_norm_form = {infer_scalar, run_scaled_norm, sizeof(norm_attributes)};

static tn_tensor *scaled_norm(tn_tensor *const *inputs, size_t count, int shift) {
    return dispatch(OP_scaled_norm, inputs, count, &(norm_attributes){shift});
}

static tn_dtype dtype_of_list(tn_tensor *const *inputs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!inputs[i]->is_number) return inputs[i]->dtype;
    return TN_F64;
}

tn_tensor *tn_global_norm(tn_tensor *const *inputs, size_t count) {
    if (check_list("global_norm", inputs, count)) return NULL;
    composite c;
    composite_begin(&c, "global_norm");
    return composite_end(
        &c, cast_if_needed(scaled_norm(inputs, count, 0), dtype_of_list(inputs, count)));
}

/* The limit as an f64 scalar. */
static tn_tensor *checked_limit(const char *name, tn_tensor *limit, tn_tensor *like) {
    if (check_dense(name, limit) || (!limit->is_number && check_same_values(name, like, limit)))
        return NULL;
    if (limit->shape.rank)
        return REFUSE(name, TN_ERROR_SHAPE, "the limit is %s, not a scalar",
                      SHAPE_TEXT(limit->shape));
    if (!(tn_item(limit) >= 0))
        return REFUSE(name, TN_ERROR_RANGE, "the limit is %g, not 0 or more", tn_item(limit));
    return cast_if_needed(limit, TN_F64);
}

/* outputs = inputs * limit / norm, where that is below 1. A factor too small for the computing
 * dtype is applied in steps. */
static bool scale_down(tn_tensor *const *inputs, size_t count, tn_tensor *limit, tn_tensor *norm,
                       tn_tensor **outputs) {
    const tn_dtype wide = computing_dtype(dtype_of_list(inputs, count));
    int steps = 0;
    if (isinf(tn_item(norm))) {
        norm = scaled_norm(inputs, count, SHIFT);
        steps++;
    }
    if (!norm) return false;
    const double smallest = wide == TN_F32 ? 0x1p-120 : 0x1p-1000;
    for (; limit && tn_item(limit) > 0 && isfinite(tn_item(norm)) &&
           tn_item(limit) / tn_item(norm) < smallest;
         steps++)
        limit = tn_multiply(limit, tn_num(ldexp(1, SHIFT)));
    tn_tensor *factor = isfinite(tn_item(norm))
                            ? cast_if_needed(tn_divide(limit, norm), wide)
                            : tn_multiply(cast_if_needed(norm, wide), tn_num(NAN));
    for (size_t i = 0; i < count; i++) {
        outputs[i] = inputs[i];
        for (int step = 0; step < steps; step++)
            outputs[i] = scale(outputs[i], tn_num(ldexp(1, -SHIFT)));
        outputs[i] = scale(outputs[i], factor);
        if (!outputs[i]) return false;
    }
    return true;
}

static tn_tensor *clip_together(const char *name, tn_tensor *const *inputs, size_t count,
                                tn_tensor *clip_norm, tn_tensor **results) {
    tn_tensor *norm = scaled_norm(inputs, count, 0);
    tn_tensor *limit = norm ? checked_limit(name, clip_norm, inputs[0]) : NULL;
    if (!limit) return NULL;
    bool within = tn_item(norm) <= tn_item(limit);
    if (within && isinf(tn_item(norm))) {
        tn_tensor *reduced = scaled_norm(inputs, count, SHIFT);
        if (!reduced) return NULL;
        within = isfinite(tn_item(reduced));
    }
    for (size_t i = 0; within && i < count; i++) {
        results[i] = tn_copy(inputs[i]);
        if (!results[i]) return NULL;
    }
    return within || scale_down(inputs, count, limit, norm, results)
               ? cast_if_needed(norm, dtype_of_list(inputs, count))
               : NULL;
}

tn_tensor *tn_clip_by_global_norm(tn_tensor *const *inputs, size_t count, tn_tensor *clip_norm,
                                  tn_tensor **outputs) {
    const char *name = "clip_by_global_norm";
    if (!outputs) return REFUSE(name, TN_ERROR_ARGUMENT, "the array of outputs is NULL");
    composite c;
    composite_begin(&c, name);
    tn_tensor **results = check_list(name, inputs, count)
                              ? NULL
                              : memory_allocate_array(c.thread, count, sizeof(tn_tensor *), name);
    tn_tensor *norm = results ? clip_together(name, inputs, count, clip_norm, results) : NULL;
    deliver_results(norm ? results : NULL, count, inputs, outputs);
    memory_free(c.thread, results);
    return composite_end(&c, norm);
}
