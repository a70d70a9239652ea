#include "runtime/squares.h"

#include "runtime/pool.h"
#include "runtime/reduction.h"

tn_status add_squares(thread_state *thread, const tn_tensor *x, long double *sum,
                      const char *function) {
    const reducer *squares = clip_slots[computing_dtype(x->dtype)].sum_of_squares;
    _Alignas(64) long double own[REDUCE_CAPACITY_STEP];
    own[0] = 0;
    tn_status status = TN_OK;
    if (x->contiguous && x->count && x->count < WORK_PER_THREAD &&
        x->dtype == computing_dtype(x->dtype)) {
        /* A model has many small parameters, and planning would cost more than summing them. */
        squares->rows((reduce_state){own, REDUCE_CAPACITY_STEP},
                      &(reduce_block){x->data, 1, (size_t)x->count, 0, 0});
    } else {
        /* c128 stands for the 16 bytes of a long double. */
        const reduction job = {squares, x, ~(axis_set)0, false, own, staging_as_is(TN_C128), 1};
        status = reduce(thread, &job, function);
    }
    *sum += own[0];
    return status;
}
