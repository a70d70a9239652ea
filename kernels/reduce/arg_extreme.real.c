/* argmax and argmin. The state is each output's best key, and then each one's index. */
#include "kernels/reduce/extreme.h"
#include "kernels/reduce/order.h"
#include "kernels/reduce/runs.h"
#include "kernels/reduce/slots.h"

/* A pass counts its steps in lanes, so their number must fit the narrowest. */
enum { PASS_STEPS = 120, PASS_VECTORS = 128 };
enum { ROWS_ABREAST = 8 };

/* For each lane, the best key so far and the step that it came in. */
typedef struct {
    vec key;
    ivec step;
} leaders;

INLINE i64 *indices_of(reduce_state state) { return (i64 *)state.data + state.capacity; }

/* A key keeps its bits unless it is beaten: any NaN that max_or_nan takes in has all of them set.
 */
INLINE leaders challenge(leaders best, vec later, ivec step) {
    const vec key = max_or_nan(best.key, later);
    const mask stays = (ivec)key == (ivec)best.key;
    return (leaders){key, (best.step & stays) | (step & ~stays)};
}

static void start(reduce_state state, size_t count) {
    fold_start(state, count, LANE_LOWEST);
    memset(indices_of(state), 0, count * sizeof(i64));
}

INLINE void offer(lane *best, i64 *best_index, lane later, i64 index) {
    bool better = !(later <= *best) & !isnan((f64)*best);
    *best_index = better ? index : *best_index;
    *best = better ? later : *best;
}

INLINE vec load_keys(const lane *from, size_t count, vec order) {
    return in_order(load_first(from, smaller(LANES, count), *from), order);
}

/* With a step for each vector. The last may overlap. */
INLINE leaders lead_vectors(const lane *from, size_t count, vec order) {
    leaders best = {splat(LANE_LOWEST), {0}};
    ivec step = {0};
    size_t i = 0;
    for (; i + LANES < count; i += LANES, step += 1)
        best = challenge(best, in_order(load(from + i), order), step);
    return challenge(best, load_keys(i ? from + count - LANES : from, count, order), step);
}

/* With a step for each FOLD_STEP, of which there is at least one. The last may overlap. */
INLINE leaders lead_steps(const lane *from, size_t count, vec order) {
    leaders best = {splat(LANE_LOWEST), {0}};
    ivec step = {0};
    for (size_t i = 0; i < count; i += FOLD_STEP, step += 1) {
        const lane *at = from + smaller(i, count - FOLD_STEP);
        best = challenge(best, greatest_of_step(at, order), step);
    }
    return best;
}

typedef struct {
    size_t step, position; /* the first step that has the key, and its first lane that does */
} winner;

INLINE winner earliest(ivec steps) {
#if defined(__clang__) && __clang_major__ >= 14 /* which leaves half of the loop scalar */
    const signed_lane step = __builtin_reduce_min(steps);
#else
    signed_lane each[LANES];
    memcpy(each, &steps, sizeof each);
    signed_lane step = PASS_STEPS;
    _Pragma("GCC unroll 1") for (size_t i = 0; i < LANES; i++) step =
        each[i] < step ? each[i] : step;
#endif
    return (winner){(size_t)step, first_set(steps == step)};
}

INLINE lane greatest_lane(vec keys) {
    if (LANE_IS_FLOAT && RARELY(any(is_nan(keys)))) return keys[first_set(is_nan(keys))];
    return fold_lanes(keys, plain_max);
}

INLINE winner winner_of(leaders best, lane key) {
    const mask tied = is_tied(best.key, splat(key));
    return earliest((best.step & tied) | (PASS_STEPS & ~tied));
}

/* The first of FOLD_STEP elements that is the extreme. */
INLINE size_t search_step(const lane *from, lane extreme) {
    size_t first = 0;
    if (RARELY(isnan((f64)extreme))) {
        while (!isnan((f64)from[first])) first++;
        return first;
    }
    ivec steps = (ivec){0} + PASS_STEPS;
    UNROLLED for (int j = FOLD_CHAINS - 1; j >= 0; j--) steps = (ivec)choose(
        (mask)(load(from + j * LANES) == extreme), (vec)((ivec){0} + (signed_lane)j), (vec)steps);
    const winner found = earliest(steps);
    return found.step * LANES + found.position;
}

/* Only the first step that holds a row's best key is searched for it, and no branch depends on the
 * data. Each stage is one long chain, so it takes all the rows before the next starts. */
INLINE void search_rows(lane *keys, size_t *places, const reduce_block *part, vec order) {
    const size_t count = part->columns;
    const bool in_steps = count >= 2 * FOLD_STEP;
    leaders best[ROWS_ABREAST];
    for (size_t row = 0; row < part->rows; row++) {
        const lane *from = block_row(part, row);
        best[row] = !in_steps              ? lead_vectors(from, count, order)
                    : is_descending(order) ? lead_steps(from, count, descending())
                                           : lead_steps(from, count, ascending());
    }
    for (size_t row = 0; row < part->rows; row++) keys[row] = greatest_lane(best[row].key);
    for (size_t row = 0; row < part->rows; row++) {
        const winner found = winner_of(best[row], keys[row]);
        places[row] =
            in_steps ? smaller(found.step * FOLD_STEP, count - FOLD_STEP)
                     : smaller(found.step * LANES, count - smaller(count, LANES)) + found.position;
    }
    for (size_t row = 0; in_steps && row < part->rows; row++)
        places[row] +=
            search_step(block_row(part, row) + places[row], in_order(splat(keys[row]), order)[0]);
}

SHARED_LOOP void rows(reduce_state state, const reduce_block *block, vec order) {
    enum { PASS = PASS_STEPS * FOLD_STEP };
    for (size_t top = 0; top < block->rows; top += ROWS_ABREAST) {
        for (size_t left = 0; left < block->columns; left += PASS) {
            const reduce_block part = {block_row(block, top) + left,
                                       smaller(ROWS_ABREAST, block->rows - top),
                                       smaller(PASS, block->columns - left), block->row_stride,
                                       block->position + (i64)left};
            lane keys[ROWS_ABREAST];
            size_t places[ROWS_ABREAST];
            search_rows(keys, places, &part, order);
            for (size_t row = 0; row < part.rows; row++)
                offer((lane *)state.data + top + row, indices_of(state) + top + row, keys[row],
                      part.position + (i64)places[row]);
        }
    }
}

/* Each row is a step. */
INLINE void lead_columns(leaders *best, const lane *from, ptrdiff_t stride, size_t height,
                         size_t width, vec order) {
    for (size_t top = 0; top < height; top += FOLD_ROWS) {
        const ptrdiff_t end = (ptrdiff_t)smaller(top + FOLD_ROWS, height);
        for (size_t i = 0; i < width; i += LANES) {
            leaders own = top ? best[i / LANES] : (leaders){splat(LANE_LOWEST), {0}};
            ivec step = (ivec){0} + (signed_lane)top;
            for (ptrdiff_t row = (ptrdiff_t)top; row < end; row++, step += 1)
                own = challenge(own, load_keys(from + row * stride + i, width - i, order), step);
            best[i / LANES] = own;
        }
    }
}

INLINE void offer_leaders(lane *keys, i64 *restrict indices, leaders later, i64 position) {
    const leaders best = challenge((leaders){load(keys), (ivec){0} - 1}, later.key, later.step);
    signed_lane steps[LANES];
    memcpy(steps, &best.step, sizeof steps);
    store(keys, best.key);
    _Pragma("GCC unroll 1") for (size_t i = 0; i < LANES; i++) indices[i] =
        steps[i] < 0 ? indices[i] : position + steps[i];
}

SHARED_LOOP void columns(reduce_state state, const reduce_block *block, vec order) {
    enum { PASS_COLUMNS = PASS_VECTORS * LANES };
    leaders best[PASS_VECTORS];
    for (size_t top = 0; top < block->rows; top += PASS_STEPS) {
        for (size_t left = 0; left < block->columns; left += PASS_COLUMNS) {
            const size_t width = smaller(PASS_COLUMNS, block->columns - left);
            lead_columns(best, block_row(block, top) + left, block->row_stride,
                         smaller(PASS_STEPS, block->rows - top), width, order);
            for (size_t i = 0; i < width; i += LANES)
                offer_leaders((lane *)state.data + left + i, indices_of(state) + left + i,
                              best[i / LANES], block->position + (i64)top);
        }
    }
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    for (size_t i = 0; i < count; i++)
        offer((lane *)state.data + i, indices_of(state) + i, ((const lane *)later.data)[i],
              indices_of(later)[i]);
}

static void finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    memcpy(out, indices_of(state), count * sizeof(i64));
}

static void max_rows(reduce_state state, const reduce_block *block) {
    rows(state, block, ascending());
}
static void max_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, ascending());
}
static void min_rows(reduce_state state, const reduce_block *block) {
    rows(state, block, descending());
}
static void min_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, descending());
}

static const reducer argmax = {start, max_rows, max_columns, merge, finish};
static const reducer argmin = {start, min_rows, min_columns, merge, finish};

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].argmax = &argmax;
    reduce_slots[dtype].argmin = &argmin;
}
