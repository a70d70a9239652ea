#include "runtime/engines/squares.h"

#include "runtime/base/pool.h"
#include "runtime/engines/list_pieces.h"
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

typedef struct {
    tn_tensor *const *list;
    list_pieces pieces;
    int workers;
} list_job;

/* Each worker goes through its share backward. The pass that follows a norm starts at the front,
 * and so finds in the cache what was read last. */
static void sum_piece(void *context, int64_t task, int worker) {
    (void)worker;
    const list_job *job = context;
    list_piece *piece = &job->pieces.at[mirrored_in_share(job->pieces.count, job->workers, task)];
    const tn_tensor *x = job->list[piece->tensor];
    _Alignas(64) long double state[REDUCE_CAPACITY_STEP];
    state[0] = 0;
    clip_slots[x->dtype].sum_of_squares->rows(
        (reduce_state){state, REDUCE_CAPACITY_STEP},
        &(reduce_block){element_at(x, piece->first), 1, (size_t)piece->count, 0, 0});
    piece->result = state[0];
}

tn_status add_squares_of_list(thread_state *thread, tn_tensor *const *list, size_t count,
                              long double *sum, const char *function) {
    list_job job = {list, cut_list(thread, list, count, function), 0};
    if (!job.pieces.at) return TN_ERROR_MEMORY;
    job.workers = (int)least(pool_workers((double)job.pieces.elements), job.pieces.count);
    pool_run(job.workers, job.pieces.count, sum_piece, &job);
    for (int64_t i = 0; i < job.pieces.count; i++) *sum += job.pieces.at[i].result;
    memory_free(thread, job.pieces.at);
    for (size_t i = 0; i < count; i++) {
        long double own = 0;
        if (!goes_in_pieces(list[i]) &&
            squares_along(thread, list[i], ~(axis_set)0, &own, function))
            return thread->error;
        *sum += own;
    }
    return TN_OK;
}
