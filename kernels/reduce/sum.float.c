/* Float sums. Blocks short enough that no element passes through more than 28 roundings, of half
 * an eps each, are summed in the lane type, and then join a total that does not drift. */
#include "kernels/reduce/columns.h"
#include "kernels/reduce/rows.h"
#include "kernels/reduce/stack.h"
#include "kernels/reduce/total.h"

enum { BLOCK_STEPS = 16 };

static void start(reduce_state state, size_t count) {
    totals *sums = state.data;
    for (size_t i = 0; i * LANES < count; i++) sums[i] = (totals){{0}, {0}};
}

/* A constant number of runs, which start `gap` apart. */
INLINE void sum_blocks(vec *parts, size_t ways, const lane *from, ptrdiff_t gap, size_t count) {
    const size_t steps = count / FOLD_STEP;
    const vec unused = {0};
    if (steps <= BLOCK_STEPS) {
        combine_runs(parts, ways, from, gap, count, 0, unused, plain_term, plus);
        return;
    }
    totals sums[MEMORY_STREAMS];
    _Pragma("GCC unroll 1") for (size_t k = 0; k < ways; k++) sums[k] =
        add_to_totals((totals){{0}, {0}}, combine_rest(from + (ptrdiff_t)k * gap, steps, count, 0,
                                                       unused, plain_term, plus));
    for (size_t first = 0; first < steps; first += BLOCK_STEPS) {
        vec chains[MEMORY_STREAMS] = {{0}};
        combine_steps(chains, ways, from + first * FOLD_STEP, gap,
                      smaller(BLOCK_STEPS, steps - first), ways > 1 && is_far_run(ways * count),
                      unused, plain_term, plus);
        UNROLLED for (size_t k = 0; k < ways; k++) sums[k] = add_to_totals(sums[k], chains[k]);
    }
    UNROLLED for (size_t k = 0; k < ways; k++) parts[k] = totals_value(sums[k]);
}

SHARED_LOOP void sum_runs(vec *parts, const lane *from, ptrdiff_t gap, size_t count, vec unused) {
    (void)unused;
    sum_blocks(parts, MEMORY_STREAMS, from, gap, count);
}

SHARED_LOOP vec sum_run(const lane *from, size_t count, vec unused) {
    if (count >= STREAMED_RUN)
        return combine_long_run(from, count, unused, sum_run, sum_runs, plus);
    vec part;
    sum_blocks(&part, 1, from, 0, count);
    return part;
}

INLINE void update(reduce_state state, size_t column, vec part, combine_fn *combine) {
    (void)combine;
    totals *sum = (totals *)state.data + column / LANES;
    *sum = add_to_totals(*sum, part);
}

static void rows(reduce_state state, const reduce_block *block) {
    combine_rows(state, block, 0, splat(0), plain_term, plus, sum_run, sum_runs, update);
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

INLINE vec divided(vec sum, vec divisor) { return divisor[0] == 1 ? sum : sum / divisor; }

SHARED_LOOP bool add_stack(const reduce_stack *stack, lane divisor) {
    return combine_stack(stack, 0, splat(divisor), plain_term, plus, divided);
}

static bool sum_stack(const reduce_stack *stack) { return add_stack(stack, 1); }
static bool mean_stack(const reduce_stack *stack) { return add_stack(stack, (lane)stack->length); }

static const reducer sum = {start, rows, columns, merge, finish_sum};
static const reducer mean = {start, rows, columns, merge, finish_mean};

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].sum = &sum;
    reduce_slots[dtype].mean = &mean;
    reduce_slots[dtype].stacked.sum = (stack_reducer){sum_stack, sum_stack};
    reduce_slots[dtype].stacked.mean = (stack_reducer){mean_stack, sum_stack};
}
