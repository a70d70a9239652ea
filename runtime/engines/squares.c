#include "runtime/engines/squares.h"

#include "runtime/engines/reduction.h"

tn_status squares_along(thread_state *thread, const tn_tensor *x, axis_set axes, long double *sums,
                        const char *function) {
    /* c128 stands for the 16 bytes of a long double. */
    const reduction job = {.reducer = clip_slots[computing_dtype(x->dtype)].sum_of_squares,
                           .x = x,
                           .axes = axes,
                           .out = sums,
                           .result = staging_as_is(TN_C128),
                           .cost = 1};
    return reduce(thread, &job, function);
}

static long double squares_of_run(const tn_tensor *x) {
    _Alignas(64) long double state[REDUCE_CAPACITY_STEP];
    state[0] = 0;
    clip_slots[x->dtype].sum_of_squares->rows((reduce_state){state, REDUCE_CAPACITY_STEP},
                                              &(reduce_block){x->data, 1, (size_t)x->count, 0, 0});
    return state[0];
}

static tn_status add_squares(thread_state *thread, const tn_tensor *x, long double *sum,
                             const char *function) {
    if (is_one_task(x)) {
        *sum += squares_of_run(x);
        return TN_OK;
    }
    long double own = 0;
    const tn_status status = squares_along(thread, x, ~(axis_set)0, &own, function);
    *sum += own;
    return status;
}

typedef struct {
    tn_tensor *const *list;
    long double *sums;
} list_job;

static void sum_one(void *context, int64_t task, int worker) {
    (void)worker;
    const list_job *job = context;
    if (is_one_task(job->list[task])) job->sums[task] = squares_of_run(job->list[task]);
}

tn_status add_squares_of_list(thread_state *thread, tn_tensor *const *list, size_t count,
                              long double *sum, const char *function) {
    size_t shared_bytes = 0;
    for (size_t i = 0; i < count; i++)
        shared_bytes += is_one_task(list[i]) ? tensor_bytes(list[i]) : 0;
    const int workers = pool_workers((double)shared_bytes / 8);
    list_job job = {list, NULL};
    if (workers > 1 || shared_bytes > L2_BYTES) {
        job.sums = memory_allocate_array(thread, count, sizeof *job.sums, function);
        if (!job.sums) return TN_ERROR_MEMORY;
        pool_run(workers, (int64_t)count, sum_one, &job);
    }
    tn_status status = TN_OK;
    for (size_t i = 0; !status && i < count; i++) {
        if (job.sums && is_one_task(list[i]))
            *sum += job.sums[i];
        else
            status = add_squares(thread, list[i], sum, function);
    }
    memory_free(thread, job.sums);
    return status;
}
