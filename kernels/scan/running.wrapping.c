/* cumsum and cumprod of real numbers. A float sum is carried in two parts: terms join the first,
 * which is moved into the second every few steps, all but the rounding error of doing so. */
#include "kernels/loops/ahead.h"
#include "kernels/scan/columns.h"

typedef enum { SUM, PRODUCT } operation;

enum { RUN_BLOCK = 16 * LANES, SHORT_ROW = 15, SUM_UNROLL = 8 };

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

/* In a group of 2 * half lanes, the last of the lower half. */
#define MIDDLE(i, half) (((i) / (2 * (half)) * 2 * (half) + (half)-1) % LANES)
#define MIDDLE_1(i) MIDDLE(i, 1)
#define MIDDLE_2(i) MIDDLE(i, 2)
#define MIDDLE_4(i) MIDDLE(i, 4)
#define MIDDLE_8(i) MIDDLE(i, 8)
#define MIDDLE_16(i) MIDDLE(i, 16)
#define MIDDLE_32(i) MIDDLE(i, 32)
#define LAST_LANE(i) (LANES - 1)
#define REVERSED(i) (LANES - 1 - (i))

INLINE vec middles(vec x, int half) {
    switch (half) {
    case 1: return SHUFFLE(x, x, MIDDLE_1);
    case 2: return SHUFFLE(x, x, MIDDLE_2);
    case 4: return SHUFFLE(x, x, MIDDLE_4);
    case 8: return SHUFFLE(x, x, MIDDLE_8);
    case 16: return SHUFFLE(x, x, MIDDLE_16);
    default: return SHUFFLE(x, x, MIDDLE_32);
    }
}

/* The middles in the upper halves, and 0 in the lower. Lanes of 32 bits have shuffles that bring
 * the zeros along, and that are cheaper as long as they keep to groups of four or move them whole.
 */
#define ZERO_OR_MIDDLE_2(i) ((i) % 4 < 2 ? (i) : LANES + MIDDLE_2(i))
#define ZERO_OR_GROUP_BEFORE(i) ((i) % 8 < 4 ? (i) : LANES + (i)-4)
#define LAST_OF_FOUR(i) (((i) | 3) % LANES)
INLINE vec lower_sums(vec x, int half, mask upper) {
    const vec zero = {0};
    if (LANE_BITS != 32 || half > 4) return zero_unless(upper, middles(x, half));
    if (half == 1) return (vec)((u64v)x << 32);
    if (half == 2) return SHUFFLE(zero, x, ZERO_OR_MIDDLE_2);
    return SHUFFLE(zero, SHUFFLE(x, x, LAST_OF_FOUR), ZERO_OR_GROUP_BEFORE);
}

/* Sklansky's scan: each upper half takes in the total of its lower half. Unlike a scan by shifts,
 * it never lets a sum of positive terms step down. */
INLINE vec scan_lanes(vec x, operation op) {
    UNROLLED for (int half = 1; half < LANES; half *= 2) {
        const mask upper = (lane_indices() & (signed_lane)half) != 0;
        x = op == SUM ? x + lower_sums(x, half, upper)
                      : times(x, choose(upper, middles(x, half), splat(1)));
    }
    return x;
}

/* Whether a product of some lanes could leave the normal range, though the running one does not. */
INLINE bool has_extreme_factor(vec x) {
#if LANE_IS_FLOAT
    const vec limit =
        (vec)((uvec)splat(1) + ((unsigned_lane)(EXPONENT_BIAS / LANES) << FRACTION_BITS));
    return any((mask)(vabs(x) > limit) | ((mask)(vabs(x) < 1 / limit) & (mask)(x != 0)));
#else
    (void)x;
    return false;
#endif
}

INLINE vec in_travel_order(vec x, bool reverse) { return reverse ? SHUFFLE(x, x, REVERSED) : x; }

/* The results for a vector whose lanes are scanned. Every lane of the carry is the same. */
INLINE vec carry_through(carry *so_far, vec own, operation op) {
    const vec results = value_of(combine(so_far->first, own, op), so_far->second, op);
    so_far->first = combine(so_far->first, SHUFFLE(own, own, LAST_LANE), op);
    return results;
}

INLINE void scan_vector(carry *so_far, lane *out, const lane *from, size_t count, bool reverse,
                        operation op) {
    vec x = in_travel_order(load_first(from, count, identity_of(op)), reverse);
    if (op == PRODUCT && RARELY(has_extreme_factor(x))) {
        lane each[LANES];
        store(each, x);
        for (size_t i = 0; i < LANES; i++) each[i] = (so_far->first *= each[i])[0];
        x = load(each);
    } else {
        x = carry_through(so_far, scan_lanes(x, op), op);
    }
    store_first(out, in_travel_order(x, reverse), count);
}

/* Several vectors at once, since the additions of one alone wait on each other. */
INLINE void sum_vectors(carry *so_far, lane *out, const lane *from, bool reverse) {
    const ptrdiff_t step = reverse ? -LANES : LANES;
    vec own[SUM_UNROLL];
    UNROLLED for (ptrdiff_t j = 0; j < SUM_UNROLL; j++) {
        if (!HAS_WIDE_VECTORS) continue;
        prefetch(out, (LOOK_AHEAD / LANES + j) * step);
        prefetch(from, (LOOK_AHEAD / LANES + j) * step);
    }
    UNROLLED for (ptrdiff_t j = 0; j < SUM_UNROLL; j++) own[j] =
        scan_lanes(in_travel_order(load(from + j * step), reverse), SUM);
    UNROLLED for (ptrdiff_t j = 0; j < SUM_UNROLL; j++)
        store(out + j * step, in_travel_order(carry_through(so_far, own[j], SUM), reverse));
}

INLINE carry scan_run(carry so_far, lane *out, const lane *from, size_t count, bool reverse,
                      operation op) {
    const size_t whole = count / LANES * LANES;
    for (size_t done = 0; done < count;) {
        const size_t end = smaller(done + RUN_BLOCK, whole);
        for (; has_two_parts(op) && done + SUM_UNROLL * LANES <= end; done += SUM_UNROLL * LANES) {
            const size_t at = reverse ? count - LANES - done : done;
            sum_vectors(&so_far, out + at, from + at, reverse);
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
INLINE void scan_short_rows(reduce_state state, scan_block block, operation op) {
    const matrix out = block.operands[SCAN_OUT];
    const matrix terms = block.operands[SCAN_TERMS];
    const ptrdiff_t first = block.reverse ? (ptrdiff_t)block.columns - 1 : 0;
    const ptrdiff_t step = block.reverse ? -1 : 1;
    const ptrdiff_t end = first + step * (ptrdiff_t)block.columns;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)block.rows; row++) {
        lane *to = (lane *)out.data + row * out.row_stride;
        const lane *from = (const lane *)terms.data + row * terms.row_stride;
        const lane settled = second_parts(state)[row];
        lane recent = first_parts(state)[row];
        for (ptrdiff_t i = first; i != end; i += step) {
            recent = op == SUM ? recent + from[i] : 1U * recent * from[i];
            to[i] = has_two_parts(op) ? settled + recent : recent;
        }
        first_parts(state)[row] = recent;
    }
    for (size_t i = 0; has_two_parts(op) && i < block.rows; i += LANES)
        store_carry(state, i, settle_sum(load_carry(state, i)));
}

INLINE void scan_rows(reduce_state state, const scan_block *given, operation op) {
    const scan_block block = *given;
    if (block.columns <= SHORT_ROW) {
        scan_short_rows(state, block, op);
        return;
    }
    const matrix out = block.operands[SCAN_OUT];
    const matrix terms = block.operands[SCAN_TERMS];
    for (ptrdiff_t row = 0; row < (ptrdiff_t)block.rows; row++) {
        lane *to = (lane *)out.data + row * out.row_stride;
        const lane *from = (const lane *)terms.data + row * terms.row_stride;
        carry so_far = {splat(first_parts(state)[row]), splat(second_parts(state)[row])};
        so_far = block.reverse ? scan_run(so_far, to, from, block.columns, true, op)
                               : scan_run(so_far, to, from, block.columns, false, op);
        first_parts(state)[row] = so_far.first[0];
        second_parts(state)[row] = so_far.second[0];
    }
}

INLINE carry step(carry so_far, lane *out, const lane *terms, size_t width, operation op) {
    so_far.first = combine(so_far.first, load_first(terms, width, 0), op);
    update_first(out, value_of(so_far.first, so_far.second, op), width);
    return so_far;
}

INLINE carry sum_step(carry so_far, lane *out, const lane *terms, const lane *factors,
                      size_t width) {
    (void)factors;
    return step(so_far, out, terms, width, SUM);
}
INLINE carry product_step(carry so_far, lane *out, const lane *terms, const lane *factors,
                          size_t width) {
    (void)factors;
    return step(so_far, out, terms, width, PRODUCT);
}

static void sum_start(reduce_state state, size_t count) { start_carries(state, count, 0); }
static void sum_rows(reduce_state state, const scan_block *block) { scan_rows(state, block, SUM); }
static void sum_columns(reduce_state state, const scan_block *block) {
    scan_columns(state, block, 1, sum_step, settle_sum);
}

static void product_start(reduce_state state, size_t count) { start_carries(state, count, 1); }
static void product_rows(reduce_state state, const scan_block *block) {
    scan_rows(state, block, PRODUCT);
}
static void product_columns(reduce_state state, const scan_block *block) {
    scan_columns(state, block, 1, product_step, NULL);
}

static const scanner cumsum = {sum_start, sum_rows, sum_columns};
static const scanner cumprod = {product_start, product_rows, product_columns};

PROVIDE_KERNELS(dtype) {
    scan_slots[dtype].cumsum = &cumsum;
    scan_slots[dtype].cumprod = &cumprod;
}
