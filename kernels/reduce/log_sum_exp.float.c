/* log_sum_exp(x) = m + log1p(rest), where m is the greatest element and `rest` sums exp(x - m) over
 * the others. Leaving the 1 out keeps a small rest exact. Each block is read twice, while it is in
 * the cache: for its own m, and for its rest. Terms below the normal range count as 0. */
#include "kernels/exponential/partition.h"
#include "kernels/reduce/extreme.h"
#include "kernels/reduce/runs.h"
#include "kernels/reduce/slots.h"
#include "kernels/reduce/total.h"

enum { RUN_BLOCK = 128 * LANES, PASS_ROWS = 16 };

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

INLINE terms add_terms(terms sum, vec x, vec greatest) {
    const ivec gap = (ivec)(x - greatest);
    const exp_factors e = factors_of_exp(bounded_gap(gap));
    return (terms){vfma(e.fraction, e.power, sum.below), sum.ties - (uvec)(gap == 0)};
}

static void include(exponentials *sum, vec greatest, vec rest) {
    if (!any((mask)(sum->greatest != -INFINITY))) { /* nothing counts so far */
        *sum = (exponentials){greatest, add_to_totals((totals){{0}, {0}}, rest)};
        return;
    }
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

static void rows(reduce_state state, const reduce_block *block) {
    for (size_t top = 0; top < block->rows; top += batch_of_block(block, top, 0, RUN_BLOCK).rows) {
        for (size_t left = 0; left < block->columns; left += RUN_BLOCK) {
            padded_rows room;
            per_row peaks, rests;
            const row_batch b =
                padded(batch_of_block(block, top, left, RUN_BLOCK), &room, -INFINITY, 0);
            measure_rows(&b, &peaks, &rests, FETCHES_INPUT);
            for (size_t i = 0; i < b.rows; i += LANES)
                include((exponentials *)state.data + (top + i) / LANES, load(peaks.of + i),
                        load(rests.of + i));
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
