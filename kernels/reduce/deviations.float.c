/* Sums of squared deviations from the mean. A block is read twice while it is in the cache: for a
 * center near its mean, and for the deviations from that. Blocks join in f64 by Chan's formula,
 * M = Ma + Mb + (mean b - mean a)^2 na nb / (na + nb). */
#include "kernels/reduce/runs.h"
#include "kernels/reduce/slots.h"

enum { RUN_BLOCK = 16 * FOLD_STEP, PASS_ROWS = 32 };

/* The mean is center + offset, so that a large one costs no digits. */
typedef struct {
    f64 count, center, offset, squares;
} moments;

INLINE void join(moments *a, moments b) {
    if (a->count == 0) {
        *a = b;
        return;
    }
    const f64 gap = (b.center - a->center) + (b.offset - a->offset);
    const f64 shift = gap * (b.count / (a->count + b.count));
    *a = (moments){a->count + b.count, a->center, a->offset + shift,
                   a->squares + (b.squares + gap * shift * a->count)};
}

/* From the sums of the deviations from `center`, and of their squares. */
INLINE moments moments_about(f64 center, f64 count, f64 sum, f64 squares) {
    const f64 offset = sum / count;
    const f64 about_mean = squares - sum * offset;
    return (moments){count, center, offset, about_mean < 0 ? 0 : about_mean};
}

/* For a block whose sums overflow the lane type. */
static moments moments_carefully(const lane *from, size_t count, ptrdiff_t stride) {
    moments all = {0};
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        const f64 x = from[i * stride];
        join(&all, (moments){1, x, 0, isfinite(x) ? 0 : NAN});
    }
    return all;
}

INLINE vec deviation(vec x, vec center) { return x - center; }
INLINE vec squared_deviation(vec x, vec center) { return (x - center) * (x - center); }

static lane sum_deviations(const lane *from, size_t count, lane center) {
    return sum_lanes(combine_run(from, count, 0, splat(center), deviation, plus));
}

static void start(reduce_state state, size_t count) {
    memset(state.data, 0, count * sizeof(moments));
}

static void rows(reduce_state state, const reduce_block *block) {
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t left = 0; left < block->columns; left += RUN_BLOCK) {
            const lane *from = block_row(block, row) + left;
            const size_t count = smaller(RUN_BLOCK, block->columns - left);
            const lane center = *from + sum_deviations(from, count, *from) / (lane)count;
            const lane squares =
                sum_lanes(combine_run(from, count, 0, splat(center), squared_deviation, plus));
            join((moments *)state.data + row,
                 isfinite(squares) ? moments_about(center, (f64)count,
                                                   sum_deviations(from, count, center), squares)
                                   : moments_carefully(from, count, 1));
        }
    }
}

INLINE void join_down(moments *totals, const lane *from, ptrdiff_t stride, ptrdiff_t height,
                      size_t width) {
    vec x[PASS_ROWS];
    const vec first = load_first(from, width, 0);
    vec sum = {0};
    for (ptrdiff_t row = 0; row < height; row++) {
        x[row] = load_first(from + row * stride, width, 0);
        sum += x[row] - first;
    }
    const vec center = first + sum / (lane)height;
    vec squares = sum = splat(0);
    for (ptrdiff_t row = 0; row < height; row++) {
        sum += deviation(x[row], center);
        squares += squared_deviation(x[row], center);
    }
    for (size_t i = 0; i < width; i++)
        join(totals + i, isfinite(squares[i])
                             ? moments_about(center[i], (f64)height, sum[i], squares[i])
                             : moments_carefully(from + i, (size_t)height, stride));
}

static void columns(reduce_state state, const reduce_block *block) {
    for (size_t top = 0; top < block->rows; top += PASS_ROWS)
        for (size_t i = 0; i < block->columns; i += LANES)
            join_down((moments *)state.data + i, block_row(block, top) + i, block->row_stride,
                      (ptrdiff_t)smaller(PASS_ROWS, block->rows - top),
                      smaller(LANES, block->columns - i));
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    for (size_t i = 0; i < count; i++)
        join((moments *)state.data + i, ((const moments *)later.data)[i]);
}

static void finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    for (size_t i = 0; i < count; i++) ((f64 *)out)[i] = ((const moments *)state.data)[i].squares;
}

static const reducer squared_deviations = {start, rows, columns, merge, finish};

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].squared_deviations = &squared_deviations; }
