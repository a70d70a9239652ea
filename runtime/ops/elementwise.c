#include "runtime/ops/elementwise.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/map.h"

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

const op_form elementwise_form = {BY_ELEMENT, .run = run_elementwise};

/* The short path takes contiguous operands of one dtype that has its own kernel, where the second
 * has the shape of the first or is a scalar, and one thread is enough. It has nothing to infer. */
typedef struct {
    map_kernel *kernel;
    uint32_t most_elements; /* 0 where there is no short path */
    uint16_t most_in_l1;
    uint8_t result_dtype, result_size;
} short_path;

static short_path short_paths[OP_COUNT][DTYPE_COUNT];

void find_short_paths(void) {
    for (op_id id = 0; id < OP_COUNT; id++) {
        const op_row *op = &op_table[id];
        for (tn_dtype dtype = 0; op->form == &elementwise_form && dtype < DTYPE_COUNT; dtype++) {
            map_kernel *kernel = map_kernel_of(op, dtype);
            if (!kernel || !dtype_in(dtype, op->dtypes & DTYPES_PLAIN)) continue;
            const tn_dtype result = result_dtype(op->result, dtype);
            const size_t most_elements =
                (size_t)8 * WORK_PER_THREAD / (dtype_size(dtype) * (size_t)op->cost);
            const size_t most_in_l1 =
                (size_t)tuned_l1_bytes /
                (strlen(op->operands) * dtype_size(dtype) + dtype_size(result));
            short_paths[id][dtype] =
                (short_path){kernel, (uint32_t)most_elements, (uint16_t)most_in_l1, (uint8_t)result,
                             (uint8_t)dtype_size(result)};
        }
    }
}

/* Without branches, of which the short path can afford few. */
static ALWAYS_INLINE bool is_plain(const tn_tensor *x) {
    return x->contiguous & !x->is_number & !x->base->storage.waits;
}

static __attribute__((noinline)) bool is_worth_threads(const short_path *path, size_t elements) {
    return pool_workers(2.0 * WORK_PER_THREAD * (double)elements / path->most_elements) > 1;
}

static __attribute__((noinline)) tn_tensor *take_long_path(op_id id, tn_tensor *x, tn_tensor *y,
                                                           size_t count) {
    return dispatch(id, (tn_tensor *[]){x, y}, count, NULL);
}

static __attribute__((noinline)) tn_tensor *apply_with_number(op_id id, tn_tensor *x, tn_tensor *y);

/* Apart, so that the short path has no mode to restore. */
static __attribute__((noinline)) tn_tensor *apply_in_standard_mode(op_id id, tn_tensor *x,
                                                                   tn_tensor *y, size_t count) {
    STANDARD_FLOAT_MODE;
    return count == 1 ? apply_unary(id, x) : apply_binary(id, x, y);
}

static ALWAYS_INLINE tn_tensor *apply(thread_state *thread, op_id id, tn_tensor *x, tn_tensor *y,
                                      size_t count, bool checks_mode) {
    /* Slow to arrive, so asked for first. Only some complex kernels compute in long double. */
    const bool mode_changes =
        checks_mode && LIKELY(!thread->host_mode.is_checked) && vector_mode_changes();
    if (UNLIKELY(!x || !y || (UNLIKELY(sanitizer_check) && !(is_present(x) && is_present(y)))))
        return take_long_path(id, x, y, count);
    if (UNLIKELY(thread->profile || !is_plain(x) || !is_plain(y) || x->dtype != y->dtype))
        return is_plain(x) && y->is_number ? apply_with_number(id, x, y)
                                           : take_long_path(id, x, y, count);
    const short_path *path = &short_paths[id][x->dtype];
    const size_t elements = (size_t)x->count;
    const bool y_is_scalar = count > 1 && y->shape.rank == 0;
    if (UNLIKELY(elements - 1 >= path->most_elements ||
                 (UNLIKELY(elements >= least_fused_elements) && thread->deferring) ||
                 (UNLIKELY(elements > path->most_in_l1) && is_worth_threads(path, elements)) ||
                 !(count == 1 || y_is_scalar || same_shape(&x->shape, &y->shape))))
        return take_long_path(id, x, y, count);
    if (UNLIKELY(mode_changes) ||
        (checks_mode && UNLIKELY(dtype_in(x->dtype, DTYPES_COMPLEX)) && long_double_mode_changes()))
        return apply_in_standard_mode(id, x, y, count);

    map_run run;
    run.in[0] = x->data;
    run.in[1] = y->data;
    run.count = elements;
    run.gap = 0;
    run.scalars = y_is_scalar ? 2 : 0;
    run.stream = run.fetch_ahead = false;
    run.fetch_result = UNLIKELY(elements > path->most_in_l1) && store_misses_stall;
    run.attributes = NULL;
    tn_tensor *result = tensor_allocate(thread, path->result_dtype, &x->shape,
                                        elements * path->result_size, op_table[id].name);
    if (UNLIKELY(!result)) return NULL;
    run.out = result->data;
    const char *refusal = path->kernel(&run);
    if (UNLIKELY(refusal)) {
        tensor_drop(thread, result);
        return REFUSE(op_table[id].name, TN_ERROR_RANGE, "%s", refusal);
    }
    if (UNLIKELY(thread->observers))
        return conclude_observed(thread, id, (tn_tensor *[]){x, y}, count, NULL, result);
    return adopt(thread, result);
}

/* Once a number has the dtype of x, the short path may take it. */
static tn_tensor *apply_with_number(op_id id, tn_tensor *x, tn_tensor *y) {
    thread_state *thread = current_thread();
    if (!short_paths[id][x->dtype].most_elements) return take_long_path(id, x, y, 2);
    if (!thread->host_mode.is_checked && !float_mode_is_standard())
        return apply_in_standard_mode(id, x, y, 2);
    tn_tensor *scalar = number_as(thread, y, x->dtype, op_table[id].name);
    tn_tensor *result = scalar ? apply(thread, id, x, scalar, 2, false) : NULL;
    tensor_drop(thread, scalar);
    return result;
}

tn_tensor *apply_unary(op_id id, tn_tensor *x) {
    return apply(current_thread(), id, x, x, 1, true);
}
tn_tensor *apply_binary(op_id id, tn_tensor *x, tn_tensor *y) {
    return apply(current_thread(), id, x, y, 2, true);
}
