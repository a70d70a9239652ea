/* The form of the elementwise losses: the mean of a kernel's terms, which are never stored. The
 * first operand sets the shape. Each other is like it, or a scalar of the computing dtype. */
#include <math.h>

#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/widening.h"

enum { MOST_OPERANDS = 3, LEAST_SHARE = 1 << 14, MOST_SHARES = 256 };

/* The shares follow from the count alone, and add up in order. */
typedef struct {
    term_sum_kernel *sum;
    tn_tensor *operands[MOST_OPERANDS]; /* references, contiguous */
    size_t count;
    int64_t elements, share;
    long double *sums;
} averaging;

static long double value_at(const tn_tensor *x, int64_t i) {
    float wide = 0;
    const void *at =
        widen_part(x, x->shape.rank ? i : 0, 1, dtype_in(x->dtype, DTYPES_HALF) ? &wide : NULL);
    return x->dtype == TN_F64 ? *(const double *)at : *(const float *)at;
}

static void share_task(void *context, int64_t task, int worker) {
    (void)worker;
    const averaging *job = context;
    const tn_tensor *x = job->operands[0], *targets = job->operands[1];
    const int64_t first = task * job->share;
    job->sums[task] =
        job->sum(&(loss_terms){.dtype = x->dtype,
                               .x = element_at(x, first),
                               .targets = targets->dtype == x->dtype && targets->count == x->count
                                              ? element_at(targets, first)
                                              : NULL,
                               .target = (double)value_at(targets, 0),
                               .delta = job->count > 2 ? (double)value_at(job->operands[2], 0) : 0,
                               .count = (size_t)least(job->share, job->elements - first)});
}

static long double sum_of_terms(const op_call *call, averaging *job) {
    long double sums[MOST_SHARES], total = 0;
    job->sums = sums;
    job->share = round_up(divide_up(most(job->elements, 1), MOST_SHARES), LEAST_SHARE);
    const int64_t shares = divide_up(job->elements, job->share);
    pool_run(pool_workers((double)job->elements * call->op->cost), shares, share_task, job);
    for (int64_t share = 0; share < shares; share++) total += sums[share];
    return total;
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
static long double sum_carefully(const averaging *job, long double first_try) {
    long double sum = 0;
    for (int64_t i = 0; i < job->elements; i++) {
        sum += wide_term(job, i);
        if (!isfinite(sum)) return first_try; /* an operand is to blame */
    }
    return sum;
}

static void average(const op_call *call, averaging *job, tn_tensor *result) {
    long double sum = sum_of_terms(call, job);
    if (!isfinite(sum)) sum = sum_carefully(job, sum);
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
    averaging job = {.sum = *(term_sum_kernel *const *)kernel_slot(call->op, result->dtype),
                     .elements = call->inputs[0]->count};
    for (; job.count < call->count; job.count++) {
        tn_tensor *x = call->inputs[job.count];
        job.operands[job.count] = contiguous_as(call->thread, x, x->dtype, call->name);
        if (!job.operands[job.count]) break;
    }
    const tn_status status = job.count == call->count ? TN_OK : call->thread->error;
    if (!status) average(call, &job, result);
    for (size_t i = 0; i < job.count; i++) tensor_drop(call->thread, job.operands[i]);
    return status;
}

const op_form mean_of_terms_form = {.infer = infer_mean_of_terms, .run = run_mean_of_terms};
