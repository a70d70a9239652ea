/* max and min. */
#include "kernels/reduce/extreme.h"
#include "kernels/loops/fold.h"
#include "kernels/reduce/slots.h"

static void max_start(reduce_state state, size_t count) { fold_start(state, count, LANE_LOWEST); }
static void max_rows(reduce_state state, const reduce_block *block) {
    fold_rows(state, block, LANE_LOWEST, max_or_nan);
}
static void max_columns(reduce_state state, const reduce_block *block) {
    fold_columns(state, block, max_or_nan);
}
static void max_merge(reduce_state state, reduce_state later, size_t count) {
    fold_merge(state, later, count, max_or_nan);
}

static void min_start(reduce_state state, size_t count) { fold_start(state, count, LANE_HIGHEST); }
static void min_rows(reduce_state state, const reduce_block *block) {
    fold_rows(state, block, LANE_HIGHEST, min_or_nan);
}
static void min_columns(reduce_state state, const reduce_block *block) {
    fold_columns(state, block, min_or_nan);
}
static void min_merge(reduce_state state, reduce_state later, size_t count) {
    fold_merge(state, later, count, min_or_nan);
}

static const reducer max = {max_start, max_rows, max_columns, max_merge, fold_finish};
static const reducer min = {min_start, min_rows, min_columns, min_merge, fold_finish};

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].max = &max;
    reduce_slots[dtype].min = &min;
}
