/* argmax and argmin. The state is each output's best key, and then each one's index. */
#include "kernels/reduce/both_orders.h"
#include "kernels/reduce/extreme.h"
#include "kernels/reduce/runs.h"
#include "kernels/reduce/slots.h"
#include "kernels/simd/stored.h"

/* A pass counts its steps in lanes, so their number must fit the narrowest. */
enum { PASS_STEPS = 120, PASS_VECTORS = 128 };
enum { ROWS_ABREAST = 8, SHORT_ROW = 2 * FOLD_STEP, DIVIDED_ROW = 32 * FOLD_STEP };

/* Whether long rows take turns, as streams of memory. Zen 5, which has the widest vectors, is
 * faster in order. Asking passes_interleave at run time would slow the loop. */
enum { INTERLEAVES = VECTOR_BYTES < 64 };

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
INLINE void lead_steps(leaders *best, const reduce_block *part, vec order) {
    const reduce_block block = *part;
    const size_t ways = INTERLEAVES ? block.rows : 1;
    for (size_t row = 0; row < block.rows; row++) best[row] = (leaders){splat(LANE_LOWEST), {0}};
    for (size_t top = 0; top < block.rows; top += ways) {
        ivec step = {0};
        for (size_t i = 0; i < block.columns; i += FOLD_STEP, step += 1) {
            const size_t left = smaller(i, block.columns - FOLD_STEP);
            for (size_t row = top; row < top + ways; row++)
                best[row] = challenge(best[row],
                                      greatest_of_step(block_row(&block, row) + left, order), step);
        }
        if (INTERLEAVES) break; /* one group holds every row, so no outer loop is compiled */
    }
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
    const bool in_steps = count >= SHORT_ROW;
    leaders best[ROWS_ABREAST];
    for (size_t row = 0; !in_steps && row < part->rows; row++)
        best[row] = lead_vectors(block_row(part, row), count, order);
    if (in_steps && is_descending(order))
        lead_steps(best, part, descending());
    else if (in_steps)
        lead_steps(best, part, ascending());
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

/* At most ROWS_ABREAST rows, whose states are `spacing` apart. */
SHARED_LOOP void search_band(lane *best, i64 *indices, size_t spacing, const reduce_block *band,
                             vec order) {
    enum { PASS = PASS_STEPS * FOLD_STEP };
    for (size_t left = 0; left < band->columns; left += PASS) {
        const reduce_block part = {block_row(band, 0) + left, band->rows,
                                   smaller(PASS, band->columns - left), band->row_stride,
                                   band->position + (i64)left};
        lane keys[ROWS_ABREAST];
        size_t places[ROWS_ABREAST];
        search_rows(keys, places, &part, order);
        for (size_t row = 0; row < part.rows; row++)
            offer(best + row * spacing, indices + row * spacing, keys[row],
                  part.position + (i64)places[row]);
    }
}

/* One long row as a band of parts, which may overlap. */
INLINE void search_parts(lane *best, i64 *index, const lane *row, size_t count, i64 position,
                         vec order) {
    const size_t gap = ((count / MEMORY_STREAMS / FOLD_STEP - 1) | 1) * FOLD_STEP;
    lane keys[MEMORY_STREAMS];
    i64 places[MEMORY_STREAMS] = {0};
    for (size_t k = 0; k < MEMORY_STREAMS; k++) keys[k] = LANE_LOWEST;
    search_band(keys, places, 1,
                &(reduce_block){row, MEMORY_STREAMS, count - (MEMORY_STREAMS - 1) * gap,
                                (ptrdiff_t)gap, position},
                order);
    for (size_t k = 0; k < MEMORY_STREAMS; k++)
        offer(best, index, keys[k], places[k] + (i64)(k * gap));
}

INLINE void offer_leaders(lane *keys, i64 *restrict indices, leaders later, i64 position) {
    const leaders best = challenge((leaders){load(keys), (ivec){0} - 1}, later.key, later.step);
    signed_lane steps[LANES];
    memcpy(steps, &best.step, sizeof steps);
    store(keys, best.key);
    _Pragma("GCC unroll 1") for (size_t i = 0; i < LANES; i++) indices[i] =
        steps[i] < 0 ? indices[i] : position + steps[i];
}

/* Of places, which have no bits beyond the lowest 31. */
INLINE vec earlier(vec a, vec b) {
    i32v x = (i32v)a;
    const i32v y = (i32v)b;
    OVER_LANES for (size_t i = 0; i < VECTOR_BYTES / 4; i++) x[i] = x[i] < y[i] ? x[i] : y[i];
    return (vec)x;
}

/* LANES short rows are read twice: for their best keys, and for where those first are. Each pass
 * ends in one vector for all the rows. Returns false, having done nothing, if there is a NaN. */
INLINE bool search_short_rows(reduce_state state, const reduce_block *block, size_t top,
                              vec order) {
    const size_t count = block->columns, last = count - smaller(count, LANES);
    vec ends[LANES], parts[LANES];
    _Pragma("GCC unroll 1") for (size_t row = 0; row < LANES; row++) {
        const lane *from = block_row(block, top + row);
        vec key = ends[row] = load_keys(from + last, count, order);
        mask nans = is_nan(key);
        for (size_t i = 0; i < last; i += LANES) {
            const vec x = in_order(load(from + i), order);
            prefetch(from + i, 2 * LANES * block->row_stride);
            key = greater(key, x);
            nans |= is_nan(x);
        }
        parts[row] = (vec)((mask)key | nans);
    }
    const vec best = combine_each(parts, max_or_nan);
    if (RARELY(any(is_nan(best)))) return false;
    lane keys[LANES];
    store(keys, best);
    _Pragma("GCC unroll 1") for (size_t row = 0; row < LANES; row++) {
        const lane *from = block_row(block, top + row);
        const vec key = splat(keys[row]), extreme = in_order(key, order);
        vec first = choose((mask)(ends[row] == key), (vec)(lane_indices() + (signed_lane)last),
                           (vec)((ivec){0} + (signed_lane)count));
        ivec places = lane_indices() + (signed_lane)((last + LANES - 1) / LANES * LANES);
        for (size_t i = (last + LANES - 1) / LANES * LANES; i; i -= LANES) {
            places -= LANES;
            first = choose((mask)(load(from + i - LANES) == extreme), (vec)places, first);
        }
        parts[row] = first;
    }
    offer_leaders((lane *)state.data + top, indices_of(state) + top,
                  (leaders){best, (ivec)combine_each(parts, earlier)}, block->position);
    return true;
}

/* Rows `gap` apart, from `top` on. */
INLINE void search_spaced(reduce_state state, const reduce_block *block, size_t top, size_t count,
                          size_t gap, vec order) {
    search_band((lane *)state.data + top, indices_of(state) + top, gap,
                &(reduce_block){block_row(block, top), count, block->columns,
                                (ptrdiff_t)gap * block->row_stride, block->position},
                order);
}

SHARED_LOOP void rows(reduce_state state, const reduce_block *block, vec order) {
    size_t top = 0;
    while (LANE_BITS >= 32 && block->columns < SHORT_ROW && top + LANES <= block->rows &&
           search_short_rows(state, block, top, order))
        top += LANES;
    /* Shorter rows spend more on their ends, which overlap better among more of them. */
    const size_t ways = block->columns < 8 * FOLD_STEP ? ROWS_ABREAST : MEMORY_STREAMS;
    const size_t gap = (block->rows - top) / ways;
    const size_t spacing = INTERLEAVES ? gap : 1, advance = INTERLEAVES ? 1 : ways;
    for (size_t i = 0; i < gap; i++)
        search_spaced(state, block, top + i * advance, ways, spacing, order);
    top += gap * ways;
    for (; INTERLEAVES && block->columns >= DIVIDED_ROW && top < block->rows; top++)
        search_parts((lane *)state.data + top, indices_of(state) + top, block_row(block, top),
                     block->columns, block->position, order);
    if (top < block->rows) search_spaced(state, block, top, block->rows - top, 1, order);
}

/* Each row is a step. */
INLINE void lead_columns(leaders *best, const lane *from, ptrdiff_t stride, size_t height,
                         size_t width, ptrdiff_t lead, vec order) {
    for (size_t top = 0; top < height; top += FOLD_ROWS) {
        const ptrdiff_t end = (ptrdiff_t)smaller(top + FOLD_ROWS, height);
        for (size_t i = 0; i < width; i += LANES) {
            leaders own = top ? best[i / LANES] : (leaders){splat(LANE_LOWEST), {0}};
            ivec step = (ivec){0} + (signed_lane)top;
            ptrdiff_t row = (ptrdiff_t)top;
            for (; LANE_BITS >= 32 && i + LANES <= width && row < end; row++, step += 1) {
                prefetch(from + row * stride + i, lead);
                own = challenge(own, in_order(load(from + row * stride + i), order), step);
            }
            for (; row < end; row++, step += 1)
                own = challenge(own, load_keys(from + row * stride + i, width - i, order), step);
            best[i / LANES] = own;
        }
    }
}

SHARED_LOOP void columns(reduce_state state, const reduce_block *block, vec order) {
    enum { PASS_COLUMNS = PASS_VECTORS * LANES };
    leaders best[PASS_VECTORS];
    for (size_t top = 0; top < block->rows; top += PASS_STEPS) {
        for (size_t left = 0; left < block->columns; left += PASS_COLUMNS) {
            const size_t width = smaller(PASS_COLUMNS, block->columns - left);
            lead_columns(best, block_row(block, top) + left, block->row_stride,
                         smaller(PASS_STEPS, block->rows - top), width,
                         lead_of_pass(block, 2 * FOLD_ROWS), order);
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

INLINE void search_stack_as(const reduce_stack *given, vec order, tn_dtype stored) {
    const reduce_stack s = *given;
    const ptrdiff_t size = (ptrdiff_t)stored_size(stored);
    const size_t lanes = smaller(LANES, s.width), results = s.count * s.width;
    for (size_t m = 0; m < s.count; m++) {
        for (size_t i = 0; i < s.width; i += LANES) {
            const size_t left = smaller(i, s.width - lanes), at = m * s.width + left;
            const char *from =
                (const char *)s.data + ((ptrdiff_t)m * s.matrix_stride + (ptrdiff_t)left) * size;
            leaders best = {splat(LANE_LOWEST), {0}};
            ivec step = {0};
            for (ptrdiff_t row = 0; row < (ptrdiff_t)s.length; row++, step += 1) {
                const void *own = from + row * s.row_stride * size;
                const vec x =
                    stored == LANE_DTYPE ? load_first(own, lanes, 0) : load_stored(stored, own);
                best = challenge(best, in_order(x, order), step);
            }
            /* Spare lanes spill into the results that follow, if there are enough. */
            signed_lane steps[LANES];
            memcpy(steps, &best.step, sizeof steps);
            i64 *restrict out = (i64 *)s.out + at;
            if (at + LANES <= results) {
                OVER_LANES for (size_t k = 0; k < LANES; k++) out[k] = steps[k];
            } else {
                for (size_t k = 0; k < lanes % LANES; k++) out[k] = steps[k];
            }
        }
    }
}

SHARED_LOOP bool search_stack(const reduce_stack *stack, vec order) {
    if (LANE_DTYPE != TN_F32 || stack->stored == TN_F32)
        search_stack_as(stack, order, LANE_DTYPE);
    else if (stack->stored == TN_F16)
        search_stack_as(stack, order, TN_F16);
    else
        search_stack_as(stack, order, TN_BF16);
    return true;
}

static bool argmax_stack(const reduce_stack *stack) { return search_stack(stack, ascending()); }
static bool argmin_stack(const reduce_stack *stack) { return search_stack(stack, descending()); }

static const reducer argmax = {start, max_rows, max_columns, merge, finish};
static const reducer argmin = {start, min_rows, min_columns, merge, finish};

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].argmax = &argmax;
    reduce_slots[dtype].argmin = &argmin;
    if (LANE_BITS < 32 || !LANE_IS_SIGNED) return; /* rarer dtypes are not worth the code */
    reduce_slots[dtype].stacked.argmax.whole = argmax_stack;
    reduce_slots[dtype].stacked.argmin.whole = argmin_stack;
}
