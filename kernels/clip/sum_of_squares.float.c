/* Sums of squares that neither overflow nor underflow. A block is summed in the lane type, and
 * again in long double if the result shows that the range was not enough. */
#include "kernels/clip/slots.h"
#include "kernels/loops/fold.h"
#include "kernels/reduce/extreme.h"

enum { RUN_BLOCK = 16 * FOLD_STEP, PASS_ROWS = 16 };

/* Above this, whatever underflowed is too small to matter. */
#define SAFE_SUM BY_PRECISION(0x1p-90F, 0x1p-950)

INLINE vec add_square(vec sum, vec x) { return vfma(x, x, sum); }
INLINE vec max_magnitude(vec largest, vec x) { return max_or_nan(largest, vabs(x)); }
INLINE bool is_safe(lane sum) { return sum >= SAFE_SUM && sum <= LANE_LARGEST; }

static long double sum_carefully(const lane *from, size_t count, ptrdiff_t stride) {
    long double sum = 0;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        sum += (long double)from[i * stride] * from[i * stride];
    return sum;
}

static void start(reduce_state state, size_t count) {
    memset(state.data, 0, count * sizeof(long double));
}

static void rows(reduce_state state, const reduce_block *block) {
    for (size_t row = 0; row < block->rows; row++) {
        long double sum = 0;
        for (size_t i = 0; i < block->columns; i += RUN_BLOCK) {
            const lane *from = block_row(block, row) + i;
            size_t count = smaller(RUN_BLOCK, block->columns - i);
            lane part = fold_run_with(from, count, 0, 0, add_square, plus);
            if (is_safe(part))
                sum += part;
            else if (fold_run_with(from, count, 0, 0, max_magnitude, max_or_nan) != 0)
                sum += sum_carefully(from, count, 1);
        }
        ((long double *)state.data)[row] += sum;
    }
}

static void columns(reduce_state state, const reduce_block *block) {
    long double *sums = state.data;
    for (size_t top = 0; top < block->rows; top += PASS_ROWS) {
        const size_t height = smaller(PASS_ROWS, block->rows - top);
        for (size_t left = 0; left < block->columns; left += LANES) {
            const size_t width = smaller(LANES, block->columns - left);
            const lane *from = block_row(block, top) + left;
            vec parts = {0};
            mask not_zero = {0};
            for (ptrdiff_t row = 0; row < (ptrdiff_t)height; row++) {
                vec x = load_first(from + row * block->row_stride, width, 0);
                parts = add_square(parts, x);
                not_zero |= (mask)(x != 0);
            }
            for (size_t i = 0; i < width; i++)
                sums[left + i] += is_safe(parts[i]) || !not_zero[i]
                                      ? parts[i]
                                      : sum_carefully(from + i, height, block->row_stride);
        }
    }
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    for (size_t i = 0; i < count; i++)
        ((long double *)state.data)[i] += ((const long double *)later.data)[i];
}

static void finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    memcpy(out, state.data, count * sizeof(long double));
}

static const reducer sum_of_squares = {start, rows, columns, merge, finish};

PROVIDE_KERNELS(dtype) { clip_slots[dtype].sum_of_squares = &sum_of_squares; }
