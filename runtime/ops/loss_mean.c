/* The form of the elementwise losses: the mean of a kernel's terms, which are never stored. The
 * first operand sets the shape. Each other is like it, or a scalar of the computing dtype. */
#include <math.h>

#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/widening.h"

enum {
    MOST_OPERANDS = 3,
    BLOCK_BYTES = 8 << 10,
    LEAST_SHARE = 1 << 14,
    MOST_SHARES = 256,
    STATE_BYTES = REDUCE_CAPACITY_STEP * REDUCE_STATE_BYTES
};

/* The shares follow from the count alone, and merge in order. */
typedef struct {
    map_kernel *terms;
    const reducer *mean;
    tn_tensor *operands[MOST_OPERANDS]; /* references, contiguous */
    size_t count;
    int64_t elements, block, share;
    char *states;
} averaging;

static reduce_state state_of(const averaging *job, int64_t share) {
    return (reduce_state){job->states + share * STATE_BYTES, REDUCE_CAPACITY_STEP};
}

static void absorb_block(const averaging *job, reduce_state state, int64_t first, int64_t count) {
    _Alignas(MEMORY_ALIGNMENT) char room[MOST_OPERANDS][BLOCK_BYTES];
    map_run run = {.out = room[0], .count = (size_t)count};
    for (size_t i = 0; i < job->count; i++) {
        const tn_tensor *x = job->operands[i];
        const bool is_scalar = i > 0 && x->shape.rank == 0;
        void *wide = dtype_in(x->dtype, DTYPES_HALF) ? room[i] : NULL;
        run.in[i] = is_scalar ? x->data : widen_part(x, first, count, wide);
        run.scalars |= (unsigned)is_scalar << i;
    }
    job->terms(&run);
    job->mean->rows(state, &(reduce_block){run.out, 1, run.count, count, first});
}

static void share_task(void *context, int64_t task, int worker) {
    (void)worker;
    const averaging *job = context;
    const int64_t end = least((task + 1) * job->share, job->elements);
    job->mean->start(state_of(job, task), 1);
    for (int64_t first = task * job->share; first < end; first += job->block)
        absorb_block(job, state_of(job, task), first, least(job->block, end - first));
}

static tn_status average(const op_call *call, averaging *job, tn_tensor *result) {
    job->share = round_up(divide_up(most(job->elements, 1), MOST_SHARES), LEAST_SHARE);
    const int64_t shares = most(divide_up(job->elements, job->share), 1);
    job->states = memory_allocate(call->thread, (size_t)shares * STATE_BYTES, call->name);
    if (!job->states) return TN_ERROR_MEMORY;
    pool_run(pool_workers((double)job->elements * call->op->cost), shares, share_task, job);
    for (int64_t share = 1; share < shares; share++)
        job->mean->merge(state_of(job, 0), state_of(job, share), 1);
    job->mean->finish(result->data, state_of(job, 0), 1, job->elements);
    memory_free(call->thread, job->states);
    return TN_OK;
}

static long double value_at(const tn_tensor *x, int64_t i) {
    float wide = 0;
    const void *at =
        widen_part(x, x->shape.rank ? i : 0, 1, dtype_in(x->dtype, DTYPES_HALF) ? &wide : NULL);
    return x->dtype == TN_F64 ? *(const double *)at : *(const float *)at;
}

static long double wide_term(const averaging *job, int64_t i) {
    const long double x = value_at(job->operands[0], i), target = value_at(job->operands[1], i);
    if (job->count == 2) {
        const long double weight = (x > 0) - target;
        return (weight == 0 && !isnan(x) ? 0 : weight * x) + log1pl(expl(-fabsl(x)));
    }
    const long double size = fabsl(x - target), delta = value_at(job->operands[2], 0);
    return size <= delta ? size * size / 2 : delta * (size - delta / 2);
}

/* A term or a partial sum may have overflowed, though the mean fits. Long doubles hold them all. */
static void average_carefully(const averaging *job, tn_tensor *result) {
    long double sum = 0;
    for (int64_t i = 0; i < job->elements; i++) {
        sum += wide_term(job, i);
        if (!isfinite(sum)) return; /* an operand is to blame */
    }
    if (result->dtype == TN_F64)
        *(double *)result->data = (double)(sum / job->elements);
    else
        *(float *)result->data = (float)(sum / job->elements);
}

static tn_status infer_mean_of_terms(const op_call *call, op_result *result) {
    result->dtype = computing_dtype(call->dtype);
    result->shape.rank = 0;
    return TN_OK;
}

static tn_status run_mean_of_terms(const op_call *call, tn_tensor *result) {
    averaging job = {.terms = *(map_kernel *const *)kernel_slot(call->op, result->dtype),
                     .mean = reduce_slots[result->dtype].mean,
                     .elements = call->inputs[0]->count,
                     .block = BLOCK_BYTES / (int64_t)dtype_size(result->dtype)};
    for (; job.count < call->count; job.count++) {
        tn_tensor *x = call->inputs[job.count];
        job.operands[job.count] = contiguous_as(call->thread, x, x->dtype, call->name);
        if (!job.operands[job.count]) break;
    }
    const tn_status status =
        job.count == call->count ? average(call, &job, result) : call->thread->error;
    if (!status && !isfinite(value_at(result, 0))) average_carefully(&job, result);
    for (size_t i = 0; i < job.count; i++) tensor_drop(call->thread, job.operands[i]);
    return status;
}

const op_form mean_of_terms_form = {.infer = infer_mean_of_terms, .run = run_mean_of_terms};
