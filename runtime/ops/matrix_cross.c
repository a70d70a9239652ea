/* Cross products. */
#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"

enum { TILE = 3 << 9, TASK_ELEMENTS = 16 * TILE };

typedef struct {
    const tn_tensor *out, *a, *b;
} cross_job;

static void cross_halves(const cross_job *job, int64_t at, size_t count) {
    _Alignas(64) float out[TILE];
    _Alignas(64) float a[TILE];
    _Alignas(64) float b[TILE];
    map_kernel *widen = widening_kernel(job->out->dtype);
    widen(&(map_run){.out = a, .in = {element_at(job->a, at)}, .count = count});
    widen(&(map_run){.out = b, .in = {element_at(job->b, at)}, .count = count});
    matrix_slots[TN_F32].cross(out, a, b, count);
    narrowing_kernel(job->out->dtype)(
        &(map_run){.out = element_at(job->out, at), .in = {out}, .count = count});
}

static void cross_task(void *context, int64_t task, int worker) {
    (void)worker;
    const cross_job *job = context;
    const int64_t first = task * TASK_ELEMENTS;
    const int64_t end = least(first + TASK_ELEMENTS, job->out->count);
    if (!dtype_in(job->out->dtype, DTYPES_HALF)) {
        matrix_slots[job->out->dtype].cross(element_at(job->out, first), element_at(job->a, first),
                                            element_at(job->b, first), (size_t)(end - first));
        return;
    }
    for (int64_t at = first; at < end; at += TILE)
        cross_halves(job, at, (size_t)least(TILE, end - at));
}

static tn_status infer_cross(const op_call *call, op_result *result) {
    const tn_shape *a = &call->inputs[0]->shape;
    const tn_shape *b = &call->inputs[1]->shape;
    result->shape = *a;
    if (same_shape(a, b) && a->rank && a->dims[a->rank - 1] == 3) return TN_OK;
    return fail(call->name, TN_ERROR_SHAPE, "%s and %s: both need one shape that ends in 3",
                SHAPE_TEXT(*a), SHAPE_TEXT(*b));
}

static tn_status run_cross(const op_call *call, tn_tensor *result) {
    tn_tensor *a = contiguous_as(call->thread, call->inputs[0], call->dtype, call->name);
    tn_tensor *b = a ? contiguous_as(call->thread, call->inputs[1], call->dtype, call->name) : NULL;
    if (b)
        pool_run(pool_workers((double)tensor_bytes(result) / 4 * call->op->cost),
                 divide_up(result->count, TASK_ELEMENTS), cross_task, &(cross_job){result, a, b});
    tensor_drop(call->thread, a);
    tensor_drop(call->thread, b);
    return b ? TN_OK : TN_ERROR_MEMORY;
}

const op_form cross_form = {.infer = infer_cross, .run = run_cross};

tn_tensor *tn_cross(tn_tensor *a, tn_tensor *b) { return DISPATCH(OP_cross, NULL, a, b); }
