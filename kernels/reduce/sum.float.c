/* Float sums. Blocks short enough that no element passes through more than 16 roundings are summed
 * in the lane type, and then join a total that does not drift. */
#include "kernels/loops/fold.h"
#include "kernels/reduce/slots.h"
#include "kernels/reduce/total.h"

enum { RUN_BLOCK = 8 * FOLD_STEP };

static void start(reduce_state state, size_t count) {
    totals *sums = state.data;
    for (size_t i = 0; i * LANES < count; i++) sums[i] = (totals){{0}, {0}};
}

static void rows(reduce_state state, const reduce_block *block) {
    totals *sums = state.data;
    for (size_t row = 0; row < block->rows; row++) {
        totals sum = sums[row / LANES];
        const mask own_lane = lane_indices() == (signed_lane)(row % LANES);
        const lane *from = block_row(block, row);
        for (size_t i = 0; i < block->columns; i += RUN_BLOCK) {
            lane part = fold_run(from + i, smaller(RUN_BLOCK, block->columns - i), 0, plus);
            sum = add_to_totals(sum, zero_unless(own_lane, splat(part)));
        }
        sums[row / LANES] = sum;
    }
}

INLINE void update(reduce_state state, size_t column, vec part, combine_fn *combine) {
    (void)combine;
    totals *sum = (totals *)state.data + column / LANES;
    *sum = add_to_totals(*sum, part);
}

static void columns(reduce_state state, const reduce_block *block) {
    fold_columns_with(state, block, plus, update);
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    totals *sums = state.data;
    for (size_t i = 0; i * LANES < count; i++)
        sums[i] = merge_totals(sums[i], ((const totals *)later.data)[i]);
}

static void finish_sum(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    const totals *sums = state.data;
    for (size_t i = 0; i < count; i += LANES)
        store_first((lane *)out + i, totals_value(sums[i / LANES]), smaller(LANES, count - i));
}

static void finish_mean(void *out, reduce_state state, size_t count, int64_t length) {
    const totals *sums = state.data;
    for (size_t i = 0; i < count; i += LANES)
        store_first((lane *)out + i, totals_over(sums[i / LANES], (f64)length),
                    smaller(LANES, count - i));
}

static const reducer sum = {start, rows, columns, merge, finish_sum};
static const reducer mean = {start, rows, columns, merge, finish_mean};

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].sum = &sum;
    reduce_slots[dtype].mean = &mean;
}
