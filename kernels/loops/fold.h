/* The loops of reductions whose state is one lane for each output, such as max or a wrapping sum.
 */
#ifndef KERNELS_LOOPS_FOLD_H
#define KERNELS_LOOPS_FOLD_H

#include "kernels/simd/transpose.h"

typedef vec combine_fn(vec a, vec b);

enum { FOLD_CHAINS = 8, FOLD_STEP = FOLD_CHAINS * LANES };

/* Rows that one pass over the columns reads: no more than an L1 set holds at any stride. */
enum { FOLD_ROWS = 8 };

INLINE const lane *block_row(const reduce_block *block, size_t row) {
    return (const lane *)block->data + (ptrdiff_t)row * block->row_stride;
}

/* Combines a constant power of two of vectors in a balanced tree: each joins the one whose index
 * lacks its top bit. With nested loops, GCC would leave them in memory. */
INLINE vec fold_vectors(vec *parts, size_t count, combine_fn *combine) {
    UNROLLED for (size_t j = count - 1; j > 0; j--) {
        const size_t partner = j - ((size_t)1 << (63 - __builtin_clzll(j)));
        parts[partner] = combine(parts[partner], parts[j]);
    }
    return parts[0];
}

/* Lane i of the result combines the lanes of parts[i]: a transposition whose every round combines
 * the two vectors that it makes. */
INLINE vec combine_each(const vec parts[LANES], combine_fn *combine) {
    enum { GROUPS = LANES / GROUP_LANES };
    vec groups[GROUPS];
    UNROLLED for (size_t group = 0; group < GROUPS; group++) {
        vec p[GROUP_LANES];
        UNROLLED for (size_t j = 0; j < GROUP_LANES; j++) p[j] = parts[group * GROUP_LANES + j];
        UNROLLED for (size_t half = GROUP_LANES / 2; half > 0; half /= 2) {
            UNROLLED for (size_t j = 0; j < half; j++) p[j] =
                combine(SHUFFLE(p[j], p[j + half], ZIP_LOW), SHUFFLE(p[j], p[j + half], ZIP_HIGH));
        }
        groups[group] = p[0];
    }
    UNROLLED for (size_t half = GROUPS / 2; half > 0; half /= 2) {
        UNROLLED for (size_t j = 0; j < half; j++) groups[j] =
            combine(SHUFFLE(groups[2 * j], groups[2 * j + 1], EVEN_GROUPS),
                    SHUFFLE(groups[2 * j], groups[2 * j + 1], ODD_GROUPS));
    }
    return groups[0];
}

/* In every lane, what `combine_each` makes of one part, in the same order. */
INLINE vec combine_one(vec x, combine_fn *combine) {
    UNROLLED for (int distance = GROUP_LANES / 2; distance > 0; distance /= 2) x =
        combine(x, swap_lanes(x, distance));
    UNROLLED for (int distance = GROUP_LANES; distance < LANES; distance *= 2) x =
        combine(x, swap_lanes(x, distance));
    return x;
}

/* `absorb` takes elements into partial results, and `combine` joins those. Independent chains hide
 * the latency. `padding` must leave a partial result as it is. */
INLINE lane fold_run_with(const lane *from, size_t count, lane identity, lane padding,
                          combine_fn *absorb, combine_fn *combine) {
    vec total = splat(identity);
    size_t i = 0;
    if (count >= FOLD_STEP) {
        vec chains[FOLD_CHAINS];
        UNROLLED for (size_t j = 0; j < FOLD_CHAINS; j++) chains[j] = total;
        for (; i + FOLD_STEP <= count; i += FOLD_STEP) {
            UNROLLED for (size_t j = 0; j < FOLD_CHAINS; j++) chains[j] =
                absorb(chains[j], load(from + i + j * LANES));
        }
        total = fold_vectors(chains, FOLD_CHAINS, combine);
    }
    for (; i + LANES <= count; i += LANES) total = absorb(total, load(from + i));
    if (i < count) total = absorb(total, load_first(from + i, count - i, padding));
    return fold_lanes(total, combine);
}

INLINE lane fold_run(const lane *from, size_t count, lane identity, combine_fn *combine) {
    return fold_run_with(from, count, identity, identity, combine, combine);
}

INLINE void update_lanes(reduce_state state, size_t column, vec part, combine_fn *combine) {
    lane *results = (lane *)state.data + column;
    store(results, combine(load(results), part));
}

INLINE void fold_start(reduce_state state, size_t count, lane identity) {
    for (size_t i = 0; i < count; i += LANES) store((lane *)state.data + i, splat(identity));
}

INLINE void fold_merge(reduce_state state, reduce_state later, size_t count, combine_fn *combine) {
    for (size_t i = 0; i < count; i += LANES)
        update_lanes(state, i, load((lane *)later.data + i), combine);
}

static inline void fold_finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    memcpy(out, state.data, count * sizeof(lane));
}

#endif
