/* cumsum of real numbers, and cumprod of integers. A float sum is carried in two parts: terms join
 * the first, which is moved into the second every few steps, all but the rounding error of doing
 * so. */
#include "kernels/loops/ahead.h"
#include "kernels/scan/columns.h"
#include "kernels/scan/lanes.h"

enum { RUN_BLOCK = 16 * LANES, FEW_COLUMNS = 6, SHORT_ROW = 15, SUM_UNROLL = 8 };

INLINE lane identity_of(operation op) { return op == PRODUCT; }
INLINE vec combine(vec a, vec b, operation op) { return op == PRODUCT ? times(a, b) : a + b; }
INLINE bool has_two_parts(operation op) { return LANE_IS_FLOAT && op == SUM; }

INLINE vec value_of(vec first, vec second, operation op) {
    return has_two_parts(op) ? second + first : first;
}

/* Knuth's two-sum. The error is NaN beside an infinite sum. */
INLINE carry settle_sum(carry so_far) {
    if (!has_two_parts(SUM)) return so_far;
    const vec sum = so_far.second + so_far.first;
    const vec moved = sum - so_far.second;
    const vec error = (so_far.second - (sum - moved)) + (so_far.first - moved);
    return (carry){zero_unless(~is_nan(error), error), sum};
}

/* The results for a vector whose lanes are scanned. Every lane of the carry is the same. */
INLINE vec carry_through(carry *so_far, vec own, operation op) {
    const vec results = value_of(combine(so_far->first, own, op), so_far->second, op);
    so_far->first = combine(so_far->first, SHUFFLE(own, own, LAST_LANE), op);
    return results;
}

INLINE void scan_vector(carry *so_far, lane *out, const lane *from, size_t count, bool reverse,
                        operation op) {
    vec x = in_travel_order(load_first(from, count, identity_of(op)), reverse);
    x = carry_through(so_far, scan_lanes(x, op), op);
    store_first(out, in_travel_order(x, reverse), count);
}

/* Several vectors at once, since the additions of one alone wait on each other. */
INLINE void sum_vectors(carry *so_far, lane *out, const lane *from, bool reverse, size_t ahead) {
    const ptrdiff_t step = reverse ? -LANES : LANES;
    vec own[SUM_UNROLL];
    UNROLLED for (ptrdiff_t j = 0; j < SUM_UNROLL; j++) {
        if (j * VECTOR_BYTES % LINE_BYTES) continue;
        prefetch(out, (LOOK_AHEAD / LANES + j) * step);
        prefetch(from, ((ptrdiff_t)ahead / LANES + j) * step);
    }
    UNROLLED for (ptrdiff_t j = 0; j < SUM_UNROLL; j++) own[j] =
        scan_lanes(in_travel_order(load(from + j * step), reverse), SUM);
    UNROLLED for (ptrdiff_t j = 0; j < SUM_UNROLL; j++)
        store(out + j * step, in_travel_order(carry_through(so_far, own[j], SUM), reverse));
}

INLINE carry scan_run(carry so_far, lane *out, const lane *from, size_t count, bool reverse,
                      size_t ahead, operation op) {
    const size_t whole = count / LANES * LANES;
    for (size_t done = 0; done < count;) {
        const size_t end = smaller(done + RUN_BLOCK, whole);
        for (; op == SUM && LANE_BITS >= 32 && done + SUM_UNROLL * LANES <= end;
             done += SUM_UNROLL * LANES) {
            const size_t at = reverse ? count - LANES - done : done;
            sum_vectors(&so_far, out + at, from + at, reverse, ahead);
        }
        for (; done < end; done += LANES) {
            const size_t at = reverse ? count - LANES - done : done;
            scan_vector(&so_far, out + at, from + at, LANES, reverse, op);
        }
        if (done == whole && done < count) {
            const size_t at = reverse ? 0 : whole;
            scan_vector(&so_far, out + at, from + at, count - whole, reverse, op);
            done = count;
        }
        if (op == SUM) so_far = settle_sum(so_far);
    }
    return so_far;
}

/* Element by element, which beats partial vectors. */
INLINE void scan_elements(reduce_state state, scan_block block, size_t columns, operation op) {
    const matrix out = block.operands[SCAN_OUT];
    const matrix terms = block.operands[SCAN_TERMS];
    const ptrdiff_t first = block.reverse ? (ptrdiff_t)columns - 1 : 0;
    const ptrdiff_t step = block.reverse ? -1 : 1;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)block.rows; row++) {
        lane *to = (lane *)out.data + row * out.row_stride + first;
        const lane *from = (const lane *)terms.data + row * terms.row_stride + first;
        const lane settled = second_parts(state)[row];
        lane recent = first_parts(state)[row];
        prefetch(from, LOOK_AHEAD);
        prefetch(to, LOOK_AHEAD);
        GCC_UNROLLS(8)
        for (ptrdiff_t i = 0; i < (ptrdiff_t)columns; i++) {
            recent = op == SUM ? recent + from[i * step] : 1U * recent * from[i * step];
            to[i * step] = has_two_parts(op) ? settled + recent : recent;
        }
        first_parts(state)[row] = recent;
    }
}

/* The shortest sums would spend their time on the loop. */
INLINE void scan_short_rows(reduce_state state, scan_block block, operation op) {
    switch (op == SUM && LANE_BITS >= 32 ? block.columns : 0) {
    case 2: scan_elements(state, block, 2, op); break;
    case 3: scan_elements(state, block, 3, op); break;
    case 4: scan_elements(state, block, 4, op); break;
    case 5: scan_elements(state, block, 5, op); break;
    case 6: scan_elements(state, block, 6, op); break;
    default: scan_elements(state, block, block.columns, op);
    }
    for (size_t i = 0; has_two_parts(op) && i < block.rows; i += LANES)
        store_carry(state, i, settle_sum(load_carry(state, i)));
}

/* Scans a whole row of at most RUN_BLOCK elements. The pointers are to its first element in the
 * scan's direction. The last vector spills: it reads and writes past the row's end. */
INLINE void sum_spilling(lane *out, const lane *from, size_t count, bool reverse) {
    const ptrdiff_t step = reverse ? -LANES : LANES;
    vec so_far = splat(0);
    for (ptrdiff_t at = reverse ? 1 - LANES : 0, done = 0; done < (ptrdiff_t)count;
         at += step, done += LANES) {
        const vec own = scan_lanes(in_travel_order(load(from + at), reverse), SUM);
        prefetch(from + at, LOOK_AHEAD / LANES * step);
        prefetch(out + at, LOOK_AHEAD / LANES * step);
        store(out + at, in_travel_order(so_far + own, reverse));
        so_far += SHUFFLE(own, own, LAST_LANE);
    }
}

/* Each row spills into the next ones, which are written later. The last few would spill out of the
 * block, and so go through a buffer. */
INLINE void sum_short_rows(const scan_block *block, bool reverse) {
    const size_t columns = block->columns, buffered_rows = (LANES + columns - 2) / columns;
    const ptrdiff_t stride = block->operands[SCAN_TERMS].row_stride;
    const ptrdiff_t first = reverse ? (ptrdiff_t)columns - 1 : 0;
    lane spare[RUN_BLOCK + 2 * LANES];
    for (size_t i = 0; i < block->rows; i++) {
        const size_t row = reverse ? block->rows - 1 - i : i;
        lane *to = (lane *)block->operands[SCAN_OUT].data + row * columns;
        const lane *from = (const lane *)block->operands[SCAN_TERMS].data + (ptrdiff_t)row * stride;
        if (i + buffered_rows < block->rows) {
            sum_spilling(to + first, from + first, columns, reverse);
            continue;
        }
        store(spare, splat(0));
        store(spare + LANES + columns, splat(0));
        memcpy(spare + LANES, from, columns * sizeof(lane));
        sum_spilling(spare + LANES + first, spare + LANES + first, columns, reverse);
        memcpy(to, spare + LANES, columns * sizeof(lane));
    }
}

INLINE bool may_spill(const scan_block *block) {
    const ptrdiff_t columns = (ptrdiff_t)block->columns;
    return block->whole_matrices && columns > FEW_COLUMNS && columns <= RUN_BLOCK &&
           block->operands[SCAN_OUT].row_stride == columns &&
           block->operands[SCAN_TERMS].row_stride == columns;
}

INLINE void scan_rows(reduce_state state, const scan_block *given, operation op) {
    const scan_block block = *given;
    if (op == SUM && LANE_BITS >= 32 && may_spill(&block)) {
        if (block.reverse)
            sum_short_rows(&block, true);
        else
            sum_short_rows(&block, false);
        return;
    }
    if (block.columns <= SHORT_ROW) {
        scan_short_rows(state, block, op);
        return;
    }
    const matrix out = block.operands[SCAN_OUT];
    const matrix terms = block.operands[SCAN_TERMS];
    const size_t ahead = block.terms_ahead ? block.terms_ahead : LOOK_AHEAD;
    for (size_t i = 0; i < block.rows; i++) {
        /* Memory is then walked in one direction throughout. */
        const ptrdiff_t row = (ptrdiff_t)(block.reverse ? block.rows - 1 - i : i);
        lane *to = (lane *)out.data + row * out.row_stride;
        const lane *from = (const lane *)terms.data + row * terms.row_stride;
        carry so_far = {splat(first_parts(state)[row]), splat(second_parts(state)[row])};
        so_far = block.reverse ? scan_run(so_far, to, from, block.columns, true, ahead, op)
                               : scan_run(so_far, to, from, block.columns, false, ahead, op);
        first_parts(state)[row] = so_far.first[0];
        second_parts(state)[row] = so_far.second[0];
    }
}

INLINE carry step(carry so_far, lane *out, const lane *terms, size_t width, operation op) {
    so_far.first = combine(so_far.first, load_first(terms, width, 0), op);
    update_first(out, value_of(so_far.first, so_far.second, op), width);
    return so_far;
}

INLINE carry sum_step(carry so_far, void *out, const void *terms, const void *factors,
                      size_t width) {
    (void)factors;
    return step(so_far, out, terms, width, SUM);
}
INLINE carry product_step(carry so_far, void *out, const void *terms, const void *factors,
                          size_t width) {
    (void)factors;
    return step(so_far, out, terms, width, PRODUCT);
}

static void sum_start(reduce_state state, size_t count) { start_carries(state, count, 0); }
static void sum_rows(reduce_state state, const scan_block *block) { scan_rows(state, block, SUM); }
static void sum_columns(reduce_state state, const scan_block *block) {
    scan_columns(state, block, sizeof(lane), carry_of(0), LANE_BITS >= 32, sum_step, settle_sum);
}

static void product_start(reduce_state state, size_t count) { start_carries(state, count, 1); }
static void product_rows(reduce_state state, const scan_block *block) {
    scan_rows(state, block, PRODUCT);
}
static void product_columns(reduce_state state, const scan_block *block) {
    scan_columns(state, block, sizeof(lane), carry_of(1), false, product_step, NULL);
}

static const scanner cumsum = {sum_start, sum_rows, sum_columns};
static const scanner cumprod = {product_start, product_rows, product_columns};

PROVIDE_KERNELS(dtype) {
    scan_slots[dtype].cumsum = &cumsum;
    if (!LANE_IS_FLOAT) scan_slots[dtype].cumprod = &cumprod;
}
