/* Wrapping integer sums. */
#include "kernels/loops/fold.h"
#include "kernels/reduce/slots.h"

static void start(reduce_state state, size_t count) { fold_start(state, count, 0); }
static void rows(reduce_state state, const reduce_block *block) {
    fold_rows(state, block, 0, plus);
}
static void columns(reduce_state state, const reduce_block *block) {
    fold_columns(state, block, plus);
}
static void merge(reduce_state state, reduce_state later, size_t count) {
    fold_merge(state, later, count, plus);
}

static const reducer sum = {start, rows, columns, merge, fold_finish};

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].sum = &sum; }
