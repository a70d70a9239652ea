/* A reducer whose state is one lane for each output. It needs the constant IDENTITY, and
 * `combine`. */
#ifndef KERNELS_REDUCE_IN_LANES_H
#define KERNELS_REDUCE_IN_LANES_H

#include "kernels/reduce/columns.h"
#include "kernels/reduce/rows.h"
#include "kernels/reduce/slots.h"

INLINE vec combine(vec a, vec b);

SHARED_LOOP void combined_runs(vec *parts, const lane *from, ptrdiff_t gap, size_t count,
                               vec unused) {
    combine_runs(parts, MEMORY_STREAMS, from, gap, count, IDENTITY, unused, plain_term, combine);
}

SHARED_LOOP vec combined_run(const lane *from, size_t count, vec unused) {
    if (count >= STREAMED_RUN)
        return combine_long_run(from, count, unused, combined_run, combined_runs, combine);
    return combine_run(from, count, IDENTITY, unused, plain_term, combine);
}

static void start(reduce_state state, size_t count) { fold_start(state, count, IDENTITY); }
static void rows(reduce_state state, const reduce_block *block) {
    combine_rows(state, block, IDENTITY, splat(0), plain_term, combine, combined_run, combined_runs,
                 update_lanes);
}
static void columns(reduce_state state, const reduce_block *block) {
    combine_columns(state, block, IDENTITY, splat(0), plain_term, combine, combined_run,
                    update_lanes);
}
static void merge(reduce_state state, reduce_state later, size_t count) {
    fold_merge(state, later, count, combine);
}

static const reducer this_reducer = {start, rows, columns, merge, fold_finish};

#endif
