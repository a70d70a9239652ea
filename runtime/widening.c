#include "runtime/widening.h"

#include "runtime/move.h"

typedef tn_status run_fn(const op_call *call, tn_tensor *result);

/* Bit i of `unconverted` leaves operand i in its dtype. */
static tn_status run_on_copies(const op_call *call, tn_tensor *result, unsigned unconverted,
                               run_fn *run) {
    tn_tensor *inputs[WIDENED_MAX_INPUTS] = {NULL};
    op_call wide = *call;
    wide.inputs = inputs;
    wide.dtype = computing_dtype(call->dtype);
    bool ready = true;
    for (size_t i = 0; ready && i < call->count; i++) {
        tn_tensor *x = call->inputs[i];
        const tn_dtype dtype = unconverted >> i & 1 ? x->dtype : wide.dtype;
        inputs[i] = contiguous_as(call->thread, x, dtype, call->name);
        ready = inputs[i];
    }
    const tn_status status = ready ? run(&wide, result) : call->thread->error;
    for (size_t i = 0; i < call->count; i++) tensor_drop(call->thread, inputs[i]);
    return status;
}

tn_status run_widened(const op_call *call, tn_tensor *result, run_fn *run) {
    if (!result->count) return TN_OK;
    const tn_dtype wide = computing_dtype(call->dtype);
    tn_tensor *out = wide == result->dtype
                         ? tensor_retain(result)
                         : tensor_new(call->thread, wide, &result->shape, call->name);
    const tn_status status = out ? run_on_copies(call, out, 0, run) : call->thread->error;
    if (!status && out != result) convert_tensor(result, out);
    tensor_drop(call->thread, out);
    return status;
}

tn_status run_in_parts(const op_call *call, tn_tensor *result, unsigned in_parts, run_fn *run) {
    return result->count ? run_on_copies(call, result, in_parts, run) : TN_OK;
}

tn_status open_rooms(const op_call *call, int workers, size_t each, int64_t elements, rooms *r) {
    /* A size that overflows stays at the limit, which the allocator refuses. */
    if (__builtin_mul_overflow(round_up(elements, 16), dtype_size(computing_dtype(call->dtype)),
                               &r->bytes))
        r->bytes = SIZE_MAX;
    r->each = each;
    r->data = memory_allocate_array(call->thread, (size_t)workers * each, r->bytes, call->name);
    return r->data ? TN_OK : call->thread->error;
}

const void *widen_part(const tn_tensor *x, int64_t first, int64_t count, void *room) {
    if (!room) return element_at(x, first);
    convert_run(widening_kernel(x->dtype), room, element_at(x, first), (size_t)count);
    return room;
}

void narrow_part(tn_tensor *result, int64_t first, int64_t count, const void *room) {
    if (!room) return;
    convert_run(narrowing_kernel(result->dtype), element_at(result, first), room, (size_t)count);
}
