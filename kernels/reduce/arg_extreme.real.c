/* argmax and argmin. The state is each output's best value, and then each one's index. */
#include "kernels/loops/fold.h"
#include "kernels/reduce/extreme.h"
#include "kernels/reduce/slots.h"

/* A row is folded a block at a time, and only the block that won is searched. */
enum { SEARCH_BLOCK = 4 * FOLD_STEP };

/* Row offsets within a pass over the columns must fit the narrowest lane. */
enum { PASS_ROWS = 64 };

INLINE i64 *indices_of(reduce_state state) { return (i64 *)state.data + state.capacity; }

/* Whether a later value replaces the best so far. */
INLINE mask beats(vec later, vec best, bool largest) {
    return ~((mask)(largest ? later <= best : later >= best) | is_nan(best));
}

INLINE bool lane_beats(lane later, lane best, bool largest) {
    return !(largest ? later <= best : later >= best) && !isnan((f64)best);
}

/* The first position of `wanted`, which is there. */
INLINE size_t find(const lane *from, size_t count, lane wanted) {
    for (size_t i = 0;; i += LANES) {
        vec x = load_first(from + i, smaller(LANES, count - i), wanted);
        mask found = (mask)(x == wanted) | is_nan(x);
        if (any(found)) return i + first_set(found);
    }
}

/* Index -1 marks an output that has seen nothing, and loses to anything. */
static void start(reduce_state state, size_t count) {
    fold_start(state, count, 0);
    memset(indices_of(state), -1, count * sizeof(i64));
}

INLINE void offer(reduce_state state, size_t output, lane value, i64 index, bool largest) {
    lane *best = (lane *)state.data + output;
    if (indices_of(state)[output] >= 0 && !lane_beats(value, *best, largest)) return;
    *best = value;
    indices_of(state)[output] = index;
}

INLINE void rows(reduce_state state, const reduce_block *block, bool largest) {
    for (size_t row = 0; row < block->rows; row++) {
        const lane *from = block_row(block, row);
        lane best = from[0];
        size_t winner = 0;
        for (size_t i = 0; i < block->columns; i += SEARCH_BLOCK) {
            size_t count = smaller(SEARCH_BLOCK, block->columns - i);
            lane part = largest ? fold_run(from + i, count, LANE_LOWEST, max_or_nan)
                                : fold_run(from + i, count, LANE_HIGHEST, min_or_nan);
            bool better = lane_beats(part, best, largest);
            winner = better ? i : winner;
            best = better ? part : best;
        }
        winner += find(from + winner, block->columns - winner, best);
        offer(state, row, best, block->position + (i64)winner, largest);
    }
}

INLINE void columns(reduce_state state, const reduce_block *block, bool largest) {
    for (size_t top = 0; top < block->rows; top += PASS_ROWS) {
        const size_t height = smaller(PASS_ROWS, block->rows - top);
        for (size_t left = 0; left < block->columns; left += LANES) {
            const size_t width = smaller(LANES, block->columns - left);
            vec best = load_first(block_row(block, top) + left, width, 0);
            ivec offsets = {0};
            for (size_t row = 1; row < height; row++) {
                vec x = load_first(block_row(block, top + row) + left, width, 0);
                mask better = beats(x, best, largest);
                best = choose(better, x, best);
                offsets = (ivec)choose(better, (vec)((ivec){0} + (signed_lane)row), (vec)offsets);
            }
            for (size_t i = 0; i < width; i++)
                offer(state, left + i, best[i], block->position + (i64)top + offsets[i], largest);
        }
    }
}

INLINE void merge(reduce_state state, reduce_state later, size_t count, bool largest) {
    for (size_t i = 0; i < count; i++)
        offer(state, i, ((const lane *)later.data)[i], indices_of(later)[i], largest);
}

static void finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    memcpy(out, indices_of(state), count * sizeof(i64));
}

static void max_rows(reduce_state state, const reduce_block *block) { rows(state, block, true); }
static void max_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, true);
}
static void max_merge(reduce_state state, reduce_state later, size_t count) {
    merge(state, later, count, true);
}
static void min_rows(reduce_state state, const reduce_block *block) { rows(state, block, false); }
static void min_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, false);
}
static void min_merge(reduce_state state, reduce_state later, size_t count) {
    merge(state, later, count, false);
}

static const reducer argmax = {start, max_rows, max_columns, max_merge, finish};
static const reducer argmin = {start, min_rows, min_columns, min_merge, finish};

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].argmax = &argmax;
    reduce_slots[dtype].argmin = &argmin;
}
