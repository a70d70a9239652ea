/* Counts of elements that are not zero. Lanes count for a while, and then join 64-bit totals. */
#include "kernels/loops/fold.h"
#include "kernels/reduce/slots.h"

/* No lane counts further than the narrowest can. */
enum { RUN_BLOCK = UINT8_MAX * LANES };

INLINE uvec tally(uvec counts, vec x) { return counts - (uvec)(x != 0); }

static void start(reduce_state state, size_t count) { memset(state.data, 0, count * sizeof(i64)); }

INLINE u32 count_run(const lane *from, size_t count) {
    uvec counts = {0};
    size_t i = 0;
    _Pragma("GCC unroll 4") for (; i + LANES <= count; i += LANES) counts =
        tally(counts, load(from + i));
    if (i < count) counts = tally(counts, load_first(from + i, count - i, 0));
    unsigned_lane each[LANES];
    memcpy(each, &counts, sizeof each);
    u32 total = 0;
    for (size_t j = 0; j < LANES; j++) total += (u32)each[j];
    return total;
}

static void rows(reduce_state state, const reduce_block *block) {
    for (size_t row = 0; row < block->rows; row++)
        for (size_t i = 0; i < block->columns; i += RUN_BLOCK)
            ((i64 *)state.data)[row] +=
                count_run(block_row(block, row) + i, smaller(RUN_BLOCK, block->columns - i));
}

static void columns(reduce_state state, const reduce_block *given) {
    const reduce_block block = *given;
    for (size_t top = 0; top < block.rows; top += FOLD_ROWS) {
        for (size_t left = 0; left < block.columns; left += LANES) {
            const size_t width = smaller(LANES, block.columns - left);
            uvec counts = {0};
            for (size_t row = top; row < smaller(top + FOLD_ROWS, block.rows); row++)
                counts = tally(counts, load_first(block_row(&block, row) + left, width, 0));
            unsigned_lane each[LANES];
            memcpy(each, &counts, sizeof each);
            for (size_t j = 0; j < LANES; j++) ((u64 *)state.data)[left + j] += each[j];
        }
    }
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    for (size_t i = 0; i < count; i++) ((i64 *)state.data)[i] += ((const i64 *)later.data)[i];
}

static void finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    memcpy(out, state.data, count * sizeof(i64));
}

static const reducer count_non_zero = {start, rows, columns, merge, finish};

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].count_non_zero = &count_non_zero; }
