/* max and min. The state is each output's greatest key. */
#include "kernels/reduce/extreme.h"
#include "kernels/reduce/both_orders.h"
#include "kernels/reduce/columns.h"
#include "kernels/reduce/rows.h"
#include "kernels/reduce/stack.h"

static void start(reduce_state state, size_t count) { fold_start(state, count, LANE_LOWEST); }

/* The runs take turns, with a loop so small that its state may as well stay in memory. */
INLINE void lead_runs(vec *parts, const lane *from, ptrdiff_t gap, size_t count, vec order) {
    UNROLLED for (size_t k = 0; k < MEMORY_STREAMS; k++) parts[k] = splat(LANE_LOWEST);
    for (size_t i = 0; i < count; i += FOLD_STEP) {
        const lane *at = from + smaller(i, count - FOLD_STEP);
        _Pragma("GCC unroll 1") for (ptrdiff_t k = 0; k < MEMORY_STREAMS; k++) parts[k] =
            max_or_nan(parts[k], greatest_of_step(at + k * gap, order));
    }
}

SHARED_LOOP void greatest_of_runs(vec *parts, const lane *from, ptrdiff_t gap, size_t count,
                                  vec order) {
    if (is_descending(order))
        lead_runs(parts, from, gap, count, descending());
    else
        lead_runs(parts, from, gap, count, ascending());
}

SHARED_LOOP vec greatest_keys(const lane *from, size_t count, vec order) {
    if (count >= STREAMED_RUN)
        return combine_long_run(from, count, order, greatest_keys, greatest_of_runs, max_or_nan);
    return greatest_of_run(from, count, order);
}

SHARED_LOOP void rows(reduce_state state, const reduce_block *block, vec order) {
    combine_rows(state, block, LANE_LOWEST, order, in_order, max_or_nan, greatest_keys,
                 greatest_of_runs, update_lanes);
}

SHARED_LOOP void columns(reduce_state state, const reduce_block *block, vec order) {
    combine_columns(state, block, LANE_LOWEST, order, in_order, max_or_nan, greatest_keys,
                    update_lanes);
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    fold_merge(state, later, count, max_or_nan);
}

static void min_finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    for (size_t i = 0; i < count; i += LANES)
        store_first((lane *)out + i, in_order(load((const lane *)state.data + i), descending()),
                    smaller(LANES, count - i));
}

SHARED_LOOP bool greatest_in_stack(const reduce_stack *stack, vec order) {
    combine_stack(stack, LANE_LOWEST, order, in_order, max_or_nan, in_order);
    return true;
}

static bool max_stack(const reduce_stack *stack) { return greatest_in_stack(stack, ascending()); }
static bool min_stack(const reduce_stack *stack) { return greatest_in_stack(stack, descending()); }

static const reducer max = {start, max_rows, max_columns, merge, fold_finish};
static const reducer min = {start, min_rows, min_columns, merge, min_finish};

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].max = &max;
    reduce_slots[dtype].min = &min;
    if (LANE_BITS < 32 || !LANE_IS_SIGNED) return; /* rarer dtypes are not worth the code */
    reduce_slots[dtype].stacked.max = (stack_reducer){max_stack, max_stack};
    reduce_slots[dtype].stacked.min = (stack_reducer){min_stack, min_stack};
}
