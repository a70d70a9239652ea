/* Exact integer means, from 128-bit sums. The inner loops widen, so they are left to the
 * vectorizer: they add the upper and lower 32 bits of the elements apart, which cannot overflow. */
#include "kernels/loops/fold.h"
#include "kernels/reduce/slots.h"

__extension__ typedef __int128 exact;

#if LANE_BITS < 32
typedef i32 lower_sum;
#else
typedef i64 lower_sum;
#endif

enum { COLUMN_GROUP = 64, LONGEST_BLOCK = 1 << 15 };

INLINE lower_sum lower_part(lane x) { return LANE_BITS == 64 ? (lower_sum)(u32)x : (lower_sum)x; }
INLINE i64 upper_part(lane x) { return LANE_BITS == 64 ? (i64)(x >> (LANE_BITS / 2)) : 0; }
INLINE exact joined(i64 lower, i64 upper) { return (exact)upper * ((exact)1 << 32) + lower; }

static void start(reduce_state state, size_t count) {
    memset(state.data, 0, count * sizeof(exact));
}

static void rows(reduce_state state, const reduce_block *block) {
    for (size_t row = 0; row < block->rows; row++) {
        const lane *from = block_row(block, row);
        for (size_t first = 0; first < block->columns; first += LONGEST_BLOCK) {
            lower_sum lower = 0;
            i64 upper = 0;
            for (size_t i = first, last = smaller(block->columns, first + LONGEST_BLOCK); i < last;
                 i++) {
                lower += lower_part(from[i]);
                upper += upper_part(from[i]);
            }
            ((exact *)state.data)[row] += joined(lower, upper);
        }
    }
}

static void columns(reduce_state state, const reduce_block *block) {
    enum { ROW_GROUP = 64 };
    for (size_t top = 0; top < block->rows; top += ROW_GROUP) {
        for (size_t left = 0; left < block->columns; left += COLUMN_GROUP) {
            size_t width = smaller(COLUMN_GROUP, block->columns - left);
            lower_sum lower[COLUMN_GROUP] = {0};
            i64 upper[COLUMN_GROUP] = {0};
            for (size_t row = top; row < smaller(block->rows, top + ROW_GROUP); row++) {
                const lane *from = block_row(block, row) + left;
                for (size_t i = 0; i < width; i++) {
                    lower[i] += lower_part(from[i]);
                    upper[i] += upper_part(from[i]);
                }
            }
            for (size_t i = 0; i < width; i++)
                ((exact *)state.data)[left + i] += joined(lower[i], upper[i]);
        }
    }
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    for (size_t i = 0; i < count; i++) ((exact *)state.data)[i] += ((const exact *)later.data)[i];
}

static void finish(void *out, reduce_state state, size_t count, int64_t length) {
    const i64 divisor = length ? length : 1;
    for (size_t i = 0; i < count; i++) {
        const exact sum = ((const exact *)state.data)[i];
        ((lane *)out)[i] = sum == (i64)sum ? (lane)((i64)sum / divisor) : (lane)(sum / divisor);
    }
}

static const reducer mean = {start, rows, columns, merge, finish};

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].mean = &mean; }
