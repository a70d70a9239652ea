/* Wrapping integer products. */
#include "kernels/reduce/blocks.h"
#include "kernels/reduce/slots.h"

INLINE vec times(vec a, vec b) { return a * b; }

SHARED_LOOP vec product_run(const lane *from, size_t count, vec unused) {
    return combine_run(from, count, 1, unused, plain_term, times);
}

static void start(reduce_state state, size_t count) { fold_start(state, count, 1); }
static void rows(reduce_state state, const reduce_block *block) {
    combine_rows(state, block, 1, splat(0), plain_term, times, product_run, update_lanes);
}
static void columns(reduce_state state, const reduce_block *block) {
    combine_columns(state, block, splat(0), plain_term, times, product_run, update_lanes);
}
static void merge(reduce_state state, reduce_state later, size_t count) {
    fold_merge(state, later, count, times);
}

static const reducer product = {start, rows, columns, merge, fold_finish};

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].prod = &product; }
