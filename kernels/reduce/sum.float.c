/* Float sums. Blocks short enough that no element passes through more than 28 roundings, of half
 * an eps each, are summed in the lane type, and then join a total that does not drift. */
#include "kernels/reduce/columns.h"
#include "kernels/reduce/rows.h"
#include "kernels/reduce/slots.h"
#include "kernels/reduce/total.h"

enum { BLOCK_STEPS = 16 };

static void start(reduce_state state, size_t count) {
    totals *sums = state.data;
    for (size_t i = 0; i * LANES < count; i++) sums[i] = (totals){{0}, {0}};
}

INLINE vec sum_blocks(const lane *from, size_t count, bool is_far) {
    const size_t steps = count / FOLD_STEP;
    const vec unused = {0};
    totals sum = {{0}, {0}};
    for (size_t first = 0; first < steps; first += BLOCK_STEPS)
        sum = add_to_totals(sum,
                            combine_steps(from, count, first, smaller(first + BLOCK_STEPS, steps),
                                          is_far, -splat(0), 0, unused, plain_term, plus));
    return totals_value(add_to_totals(sum, combine_rest(from, count, 0, unused, plain_term, plus)));
}

/* With nothing to prefetch, the loop fits in registers. */
SHARED_LOOP vec sum_streams(const lane *from, size_t count) {
    if (count < STREAMED_RUN) __builtin_unreachable();
    return sum_blocks(from, count, false);
}

SHARED_LOOP vec sum_run(const lane *from, size_t count, vec unused) {
    if (count / FOLD_STEP <= BLOCK_STEPS)
        return combine_run(from, count, 0, unused, plain_term, plus);
    const bool is_far = is_far_run(count);
    return count >= STREAMED_RUN && !is_far ? sum_streams(from, count)
                                            : sum_blocks(from, count, is_far);
}

INLINE void update(reduce_state state, size_t column, vec part, combine_fn *combine) {
    (void)combine;
    totals *sum = (totals *)state.data + column / LANES;
    *sum = add_to_totals(*sum, part);
}

static void rows(reduce_state state, const reduce_block *block) {
    combine_rows(state, block, 0, splat(0), plain_term, plus, sum_run, update);
}

static void columns(reduce_state state, const reduce_block *block) {
    combine_columns(state, block, 0, splat(0), plain_term, plus, sum_run, update);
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
