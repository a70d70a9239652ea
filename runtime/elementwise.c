#include "runtime/elementwise.h"

#include "runtime/iterator.h"
#include "runtime/pool.h"

tn_status infer_broadcast(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    for (size_t i = 1; i < call->count; i++) {
        const tn_shape *next = &call->inputs[i]->shape;
        const tn_shape so_far = result->shape;
        if (!broadcast_into(&result->shape, next))
            return fail(call->name, TN_ERROR_SHAPE, "%s and %s do not broadcast",
                        SHAPE_TEXT(so_far), SHAPE_TEXT(*next));
    }
    return TN_OK;
}

static map_kernel *map_kernel_of(const op_row *op, tn_dtype dtype) {
    return *(map_kernel *const *)kernel_slot(op, dtype);
}

tn_status run_elementwise(const op_call *call, tn_tensor *result) {
    iteration job;
    job.kernel = map_kernel_of(call->op, call->dtype);
    const bool as_stored = job.kernel != NULL;
    if (!as_stored) job.kernel = map_kernel_of(call->op, computing_dtype(call->dtype));
    job.attributes = call->attributes;
    job.cost = call->op->cost;
    job.count = 1 + (int)call->count;
    job.operands[0] =
        whole_tensor(result, as_stored ? staging_as_is(result->dtype) : staging_out(result->dtype));
    for (size_t i = 0; i < call->count; i++) {
        const tn_tensor *x = call->inputs[i];
        job.operands[1 + i] =
            whole_tensor(x, as_stored ? staging_as_is(x->dtype) : staging_in(x->dtype));
    }
    const char *refusal = iterate(&job);
    return refusal ? fail(call->name, TN_ERROR_RANGE, "%s", refusal) : TN_OK;
}

const op_form elementwise_form = {infer_broadcast, run_elementwise, 0};

static bool is_plain(const tn_tensor *x) { return x && x->contiguous && !x->is_number; }

/* The short path takes contiguous operands of one dtype that has its own kernel, where the second
 * has the shape of the first or is a scalar, and one thread is enough. It has nothing to infer. */
static inline __attribute__((always_inline)) tn_tensor *apply(op_id id, tn_tensor *const *inputs,
                                                              size_t count) {
    const op_row *op = &op_table[id];
    const tn_tensor *x = inputs[0];
    const tn_tensor *y = inputs[count - 1];
    thread_state *thread = current_thread();
    if (thread->profile || !is_plain(x) || !is_plain(y) || x->dtype != y->dtype)
        return dispatch(id, inputs, count, NULL);
    const bool y_is_scalar = y->shape.rank == 0 && count > 1;
    map_kernel *kernel = map_kernel_of(op, x->dtype);
    if (!kernel || !(op->dtypes & DTYPES_PLAIN & DTYPE_BIT(x->dtype)) || x->count == 0 ||
        x->count >= WORK_PER_THREAD ||
        (int64_t)tensor_bytes(x) * op->cost >= (int64_t)8 * WORK_PER_THREAD ||
        !(x == y || y_is_scalar || same_shape(&x->shape, &y->shape)))
        return dispatch(id, inputs, count, NULL);

    const tn_dtype dtype =
        LIKELY(op->result == RESULT_SAME) ? x->dtype : result_dtype(op->result, x->dtype);
    tn_tensor *result =
        tensor_allocate(thread, dtype, &x->shape, (size_t)x->count * dtype_size(dtype), op->name);
    if (!result) return NULL;
    const char *refusal = kernel(&(map_run){.out = result->data,
                                            .in = {x->data, y->data},
                                            .count = (size_t)x->count,
                                            .scalars = y_is_scalar ? 2 : 0});
    if (UNLIKELY(refusal)) {
        tensor_drop(thread, result);
        return REFUSE(op->name, TN_ERROR_RANGE, "%s", refusal);
    }
    return thread->observers ? conclude_observed(thread, id, inputs, count, NULL, result)
                             : adopt(thread, result);
}

tn_tensor *apply_unary(op_id id, tn_tensor *x) { return apply(id, &x, 1); }
tn_tensor *apply_binary(op_id id, tn_tensor *x, tn_tensor *y) {
    return apply(id, (tn_tensor *[]){x, y}, 2);
}
