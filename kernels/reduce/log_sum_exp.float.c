/* log_sum_exp(x) = m + log1p(rest), where m is the greatest element and `rest` sums exp(x - m) over
 * the others. Leaving the 1 out keeps a small rest exact. Each block is read twice, while it is in
 * the cache: for its own m, and for its rest. Terms below the normal range count as 0. */
#include "kernels/exponential/log.h"
#include "kernels/reduce/extreme.h"
#include "kernels/reduce/order.h"
#include "kernels/reduce/runs.h"
#include "kernels/reduce/slots.h"
#include "kernels/reduce/total.h"

enum { CHAINS = 4, RUN_BLOCK = 32 * CHAINS * LANES, PASS_ROWS = 16 };

typedef struct {
    vec greatest;
    totals rest;
} exponentials;

/* Terms within a block. Those of exactly 1 are counted instead, in the low bits of a float whose
 * last place is 1. */
typedef struct {
    vec below;
    uvec ties;
} terms;

INLINE terms no_terms(void) { return (terms){splat(0), (uvec)splat(ROUNDING_SHIFT)}; }
INLINE vec tie_counts(terms sum) { return (vec)sum.ties - ROUNDING_SHIFT; }

/* As signed integers, the floats from -0 down come first and in order. So their minimum makes a
 * tie vanish, and NaN, along with the gaps that are too wide. */
INLINE vec bounded_gap(ivec gap) {
    const ivec bound = (ivec)splat(VANISHING_GAP);
    if (LANE_BITS == 64) return choose(gap < bound, (vec)gap, (vec)bound);
    OVER_LANES for (int i = 0; i < LANES; i++) gap[i] = gap[i] < bound[i] ? gap[i] : bound[i];
    return (vec)gap;
}

INLINE terms add_terms(terms sum, vec x, vec greatest) {
    const ivec gap = (ivec)(x - greatest);
    const exp_factors e = factors_of_exp(bounded_gap(gap));
    return (terms){vfma(e.fraction, e.power, sum.below), sum.ties - (uvec)(gap == 0)};
}

/* There is no tie if the greatest element is not finite, and then the rest does not matter. */
INLINE vec rest_of(vec below, vec ties) { return below + greater(ties - 1, splat(0)); }

static void include(exponentials *sum, vec greatest, vec rest) {
    const mask overtakes = (mask)(greatest > sum->greatest);
    const vec gap = zero_unless((mask)(greatest != sum->greatest), -vabs(greatest - sum->greatest));
    const vec ratio = exp_of_negative(gap);
    sum->rest = add_to_totals(scale_totals(sum->rest, choose(overtakes, ratio, splat(1))),
                              vfma(rest, choose(overtakes, splat(1), ratio), ratio));
    sum->greatest = max_or_nan(sum->greatest, greatest);
}

static void start(reduce_state state, size_t count) {
    for (size_t i = 0; i * LANES < count; i++)
        ((exponentials *)state.data)[i] = (exponentials){splat(-INFINITY), {{0}, {0}}};
}

/* Memory is idle meanwhile, so this prefetches the run that is `ahead` elements on. */
INLINE terms terms_of_run(const lane *from, size_t count, vec greatest, ptrdiff_t ahead) {
    terms sum = no_terms();
    size_t i = 0;
    for (; i + CHAINS * LANES <= count; i += CHAINS * LANES) {
        terms step = {-splat(0), sum.ties};
        prefetch_span(from + i, ahead, CHAINS * LANES);
        UNROLLED for (size_t j = 0; j < CHAINS * LANES; j += LANES) step =
            add_terms(step, load(from + i + j), greatest);
        sum = (terms){sum.below + step.below, step.ties};
    }
    for (; i < count; i += LANES)
        sum = add_terms(sum, load_first(from + i, smaller(LANES, count - i), -INFINITY), greatest);
    return sum;
}

/* The greatest elements of all the rows come first, or each row's terms would wait for its own. */
static void rows(reduce_state state, const reduce_block *block) {
    for (size_t top = 0; top < block->rows; top += LANES) {
        const size_t height = smaller(LANES, block->rows - top);
        for (size_t left = 0; left < block->columns; left += RUN_BLOCK) {
            const size_t count = smaller(RUN_BLOCK, block->columns - left);
            const ptrdiff_t ahead = left + count < block->columns ? (ptrdiff_t)count
                                    : top + LANES < block->rows
                                        ? LANES * block->row_stride - (ptrdiff_t)left
                                        : 0;
            lane greatest[LANES];
            vec below[LANES];
            vec ties[LANES];
            store(greatest, splat(-INFINITY));
            for (size_t row = 0; row < height; row++)
                greatest[row] = fold_lanes(
                    greatest_of_run(block_row(block, top + row) + left, count, ascending()),
                    max_or_nan);
            for (size_t row = height; row < LANES; row++) below[row] = ties[row] = splat(0);
            for (size_t row = 0; row < height; row++) {
                const terms sum = terms_of_run(block_row(block, top + row) + left, count,
                                               splat(greatest[row]), ahead);
                below[row] = sum.below;
                ties[row] = tie_counts(sum);
            }
            include((exponentials *)state.data + top / LANES, load(greatest),
                    rest_of(combine_each(below, plus), combine_each(ties, plus)));
        }
    }
}

/* The vectors are copied, since at some strides the cache could not hold them all. */
INLINE void include_down(exponentials *total, const lane *from, ptrdiff_t stride, ptrdiff_t height,
                         size_t width, ptrdiff_t lead) {
    vec x[PASS_ROWS];
    vec greatest = splat(-INFINITY);
    for (ptrdiff_t row = 0; row < height; row++) {
        prefetch(from + row * stride, lead);
        x[row] = load_first(from + row * stride, width, 0);
        greatest = max_or_nan(greatest, x[row]);
    }
    terms sum = no_terms();
    _Pragma("GCC unroll 2") for (ptrdiff_t row = 0; row < height; row++) sum =
        add_terms(sum, x[row], greatest);
    include(total, greatest, rest_of(sum.below, tie_counts(sum)));
}

static void columns(reduce_state state, const reduce_block *block) {
    const ptrdiff_t lead = lead_of_pass(block, PASS_ROWS);
    for (size_t top = 0; top < block->rows; top += PASS_ROWS)
        for (size_t i = 0; i < block->columns; i += LANES)
            include_down((exponentials *)state.data + i / LANES, block_row(block, top) + i,
                         block->row_stride, (ptrdiff_t)smaller(PASS_ROWS, block->rows - top),
                         smaller(LANES, block->columns - i), lead);
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    const exponentials *other = later.data;
    for (size_t i = 0; i * LANES < count; i++)
        include((exponentials *)state.data + i, other[i].greatest, totals_value(other[i].rest));
}

/* log1p(r) = log(u) + (r - (u - 1)) / u, where u is 1 + r rounded. */
static void finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    for (size_t i = 0; i < count; i += LANES) {
        const exponentials *sum = (const exponentials *)state.data + i / LANES;
        const vec rest = totals_value(sum->rest);
        const vec whole = 1 + rest;
        store_first((lane *)out + i,
                    sum->greatest + (log_in_range(whole) + (rest - (whole - 1)) / whole),
                    smaller(LANES, count - i));
    }
}

static const reducer log_sum_exp = {start, rows, columns, merge, finish};

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].log_sum_exp = &log_sum_exp; }
