/* Wrapping integer sums. */
#include "kernels/reduce/blocks.h"
#include "kernels/reduce/slots.h"

SHARED_LOOP vec sum_run(const lane *from, size_t count, vec unused) {
    return combine_run(from, count, 0, unused, plain_term, plus);
}

static void start(reduce_state state, size_t count) { fold_start(state, count, 0); }
static void rows(reduce_state state, const reduce_block *block) {
    combine_rows(state, block, 0, splat(0), plain_term, plus, sum_run, update_lanes);
}
static void columns(reduce_state state, const reduce_block *block) {
    combine_columns(state, block, splat(0), plain_term, plus, sum_run, update_lanes);
}
static void merge(reduce_state state, reduce_state later, size_t count) {
    fold_merge(state, later, count, plus);
}

static const reducer sum = {start, rows, columns, merge, fold_finish};

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].sum = &sum; }
