/* max and min. The state is each output's greatest key. */
#include "kernels/reduce/extreme.h"
#include "kernels/reduce/columns.h"
#include "kernels/reduce/order.h"
#include "kernels/reduce/rows.h"
#include "kernels/reduce/slots.h"

static void start(reduce_state state, size_t count) { fold_start(state, count, LANE_LOWEST); }

SHARED_LOOP vec greatest_keys(const lane *from, size_t count, vec order) {
    return greatest_of_run(from, count, order);
}

SHARED_LOOP void rows(reduce_state state, const reduce_block *block, vec order) {
    combine_rows(state, block, LANE_LOWEST, order, in_order, max_or_nan, greatest_keys,
                 update_lanes);
}

SHARED_LOOP void columns(reduce_state state, const reduce_block *block, vec order) {
    combine_columns(state, block, LANE_LOWEST, order, in_order, max_or_nan, greatest_keys,
                    update_lanes);
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    fold_merge(state, later, count, max_or_nan);
}

static void max_rows(reduce_state state, const reduce_block *block) {
    rows(state, block, ascending());
}
static void max_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, ascending());
}
static void min_rows(reduce_state state, const reduce_block *block) {
    rows(state, block, descending());
}
static void min_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, descending());
}

static void min_finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    for (size_t i = 0; i < count; i += LANES)
        store_first((lane *)out + i, in_order(load((const lane *)state.data + i), descending()),
                    smaller(LANES, count - i));
}

static const reducer max = {start, max_rows, max_columns, merge, fold_finish};
static const reducer min = {start, min_rows, min_columns, merge, min_finish};

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].max = &max;
    reduce_slots[dtype].min = &min;
}
