#include "runtime/engines/widening.h"

#include "runtime/engines/map.h"
#include "runtime/engines/move.h"

typedef tn_status run_fn(const op_call *call, tn_tensor *result);

/* A contiguous copy of `x` at the start of the result, or NULL after an error. */
static tn_tensor *copy_into_result(const op_call *call, const tn_tensor *x, tn_tensor *result) {
    tn_tensor *place = tensor_view(call->thread, result, &x->shape, NULL, 0, call->name);
    if (place) convert_tensor(place, x);
    return place;
}

/* Bit i of `unconverted` leaves operand i in its dtype. */
static tn_status run_on_copies(const op_call *call, tn_tensor *result, unsigned unconverted,
                               run_fn *run) {
    tn_tensor *inputs[WIDENED_MAX_INPUTS] = {NULL};
    op_call wide = *call;
    wide.inputs = inputs;
    wide.dtype = computing_dtype(call->dtype);
    bool ready = true;
    bool is_free = true; /* the result holds no operand yet */
    for (size_t i = 0; ready && i < call->count; i++) {
        tn_tensor *x = call->inputs[i];
        const bool in_parts = unconverted >> i & 1;
        const bool moves_in = in_parts && is_free && !x->contiguous && x->dtype == result->dtype &&
                              x->count <= result->count;
        is_free = is_free && !moves_in;
        inputs[i] =
            moves_in ? copy_into_result(call, x, result)
                     : contiguous_as(call->thread, x, in_parts ? x->dtype : wide.dtype, call->name);
        ready = inputs[i];
    }
    const tn_status status = ready ? run(&wide, result) : call->thread->error;
    for (size_t i = 0; i < call->count; i++) tensor_drop(call->thread, inputs[i]);
    return status;
}

/* Calls `run` with contiguous operands and the result in the computing dtype. */
static tn_status run_widened(const op_call *call, tn_tensor *result, run_fn *run) {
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

/* A view of up to `count` images from `first` on, or NULL after an error. */
static tn_tensor *images_of(const op_call *call, tn_tensor *x, int64_t first, int64_t count) {
    tn_shape shape = x->shape;
    shape.dims[0] = least(count, shape.dims[0] - first);
    return tensor_view(call->thread, x, &shape, x->strides, first * x->strides[0], call->name);
}

static tn_status run_on_images(const op_call *call, tn_tensor *result, unsigned batched,
                               int64_t first, int64_t count, run_fn *run) {
    tn_tensor *inputs[WIDENED_MAX_INPUTS] = {NULL};
    op_call part = *call;
    part.inputs = inputs;
    tn_tensor *out =
        batched & BATCHED_RESULT ? images_of(call, result, first, count) : tensor_retain(result);
    bool ready = out;
    for (size_t i = 0; ready && i < call->count; i++) {
        tn_tensor *x = call->inputs[i];
        inputs[i] = batched >> i & 1 ? images_of(call, x, first, count) : tensor_retain(x);
        ready = inputs[i];
    }
    const tn_status status = ready ? run_widened(&part, out, run) : call->thread->error;
    for (size_t i = 0; i < call->count; i++) tensor_drop(call->thread, inputs[i]);
    tensor_drop(call->thread, out);
    return status;
}

static tn_status sum_over_images(const op_call *call, tn_tensor *result, unsigned batched,
                                 int64_t step, run_fn *run) {
    const tn_dtype wide = computing_dtype(call->dtype);
    tn_tensor *total = tensor_new(call->thread, wide, &result->shape, call->name);
    tn_tensor *term = total ? tensor_new(call->thread, wide, &result->shape, call->name) : NULL;
    tn_status status = term ? TN_OK : call->thread->error;
    for (int64_t first = 0; !status && first < call->inputs[0]->shape.dims[0]; first += step) {
        status = run_on_images(call, first ? term : total, batched, first, step, run);
        if (!status && first) add_in_place(total, term);
    }
    if (!status) convert_tensor(result, total);
    tensor_drop(call->thread, total);
    tensor_drop(call->thread, term);
    return status;
}

tn_status run_by_images(const op_call *call, tn_tensor *result, unsigned batched, run_fn *run) {
    enum { GROUP_ELEMENTS = 1 << 20 };
    bool copies = dtype_in(call->dtype, DTYPES_HALF);
    int64_t largest = batched & BATCHED_RESULT ? result->count : 0;
    for (size_t i = 0; i < call->count; i++) {
        if (!(batched >> i & 1)) continue;
        copies = copies || !call->inputs[i]->contiguous;
        largest = most(largest, call->inputs[i]->count);
    }
    if (!copies || largest <= GROUP_ELEMENTS || !result->count)
        return run_widened(call, result, run);
    const int64_t images = call->inputs[0]->shape.dims[0];
    const int64_t step = divide_up(images, divide_up(largest, GROUP_ELEMENTS));
    if (!(batched & BATCHED_RESULT)) return sum_over_images(call, result, batched, step, run);
    tn_status status = TN_OK;
    for (int64_t first = 0; !status && first < images; first += step)
        status = run_on_images(call, result, batched, first, step, run);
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
