#include "runtime/engines/overflow.h"

#include <math.h>

#include "runtime/base/pool.h"
#include "runtime/engines/iterator.h"

enum { TASK_PARTS = 1 << 15, FEW_RESULTS = 8 };

typedef struct {
    const char *data;
    tn_dtype dtype;
    int64_t count;
    atomic_bool found;
} search;

static int64_t parts_in(const tn_tensor *x) {
    return x->count * (dtype_in(x->dtype, DTYPES_COMPLEX) ? 2 : 1);
}

static void search_task(void *context, int64_t task, int worker) {
    (void)worker;
    search *s = context;
    const int64_t first = task * TASK_PARTS;
    if (!reduce_slots[computing_dtype(s->dtype)].are_finite(
            s->data + (size_t)first * dtype_size(s->dtype),
            (size_t)least(TASK_PARTS, s->count - first), s->dtype))
        s->found = true;
}

bool may_have_overflowed(const tn_tensor *result) {
    if (!dtype_in(result->dtype, DTYPES_INEXACT) || result->dtype == TN_F16) return false;
    if (result->count <= FEW_RESULTS && result->dtype == TN_F32) {
        bool found = false;
        for (int64_t i = 0; i < result->count; i++)
            found |= !isfinite(((const float *)result->data)[i]);
        return found;
    }
    search s = {result->data, part_dtype(result->dtype), parts_in(result), false};
    if (s.count <= TASK_PARTS)
        search_task(&s, 0, 0);
    else
        pool_run(pool_workers((double)s.count / 2), divide_up(s.count, TASK_PARTS), search_task,
                 &s);
    return s.found;
}

static const char *widen_and_damp(const map_run *run) {
    convert_run(widening_kernel(TN_BF16), run->out, run->in[0], run->count);
    convert_run(reduce_slots[TN_F32].damp, run->out, run->out, run->count);
    return NULL;
}

static __attribute__((noinline)) tn_status reduce_damped(thread_state *thread, const reduction *job,
                                                         tn_tensor *result, const char *function) {
    const tn_dtype stored = part_dtype(result->dtype), wide = computing_dtype(stored);
    tn_tensor *damped = tensor_new(thread, wide, &TN_SHAPE(parts_in(result)), function);
    if (!damped) return thread->error;
    reduction again = *job;
    again.out = damped->data;
    again.result = staging_as_is(wide);
    const staging input = {stored, dtype_size(wide),
                           stored == wide ? reduce_slots[wide].damp : widen_and_damp};
    const tn_status status =
        reduce_with(thread, &again, &(reduce_options){.input = &input}, function);
    const iterator_operand out = {result->data, &damped->shape, damped->strides, true,
                                  staging_out(stored)};
    iterator_operand in = out;
    in.staging = staging_in(stored);
    if (!status)
        iterate(&(iteration){.kernel = reduce_slots[wide].restore,
                             .cost = 1,
                             .count = 3,
                             .operands = {out, in, whole_tensor(damped, staging_in(wide))}});
    tensor_drop(thread, damped);
    return status;
}

tn_status mend_overflow(thread_state *thread, const reduction *job, tn_tensor *result,
                        const char *function) {
    return LIKELY(!may_have_overflowed(result)) ? TN_OK
                                                : reduce_damped(thread, job, result, function);
}
