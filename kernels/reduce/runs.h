/* For reducers that combine terms with one cheap operation: the loop over a contiguous run, and
 * what those over rows and columns share. */
#ifndef KERNELS_REDUCE_RUNS_H
#define KERNELS_REDUCE_RUNS_H

#include "kernels/loops/ahead.h"
#include "kernels/loops/fold.h"

#define SHARED_LOOP static __attribute__((noinline))

/* What elements contribute. */
typedef vec term_fn(vec x, vec parameter);
/* The terms of `count` contiguous elements, combined down to one vector. */
typedef vec run_fn(const lane *from, size_t count, vec parameter);
/* Takes the parts of LANES outputs into the state. */
typedef void update_fn(reduce_state state, size_t output, vec part, combine_fn *combine);

/* From this length on, a run or a block of columns is read as several streams, which memory serves
 * faster than one. */
enum {
    STREAMS = FOLD_CHAINS / 2,
    STREAMED_RUN = ((HAS_WIDE_VECTORS ? 32 : 128) << 10) / sizeof(lane)
};

/* Runs only get this long in tensors that come from main memory. */
enum { HUGE_RUN = (512 << 10) / sizeof(lane) };

/* Whether a run is prefetched across pages. */
INLINE bool is_far_run(size_t count) {
    return HAS_WIDE_VECTORS && LANE_IS_FLOAT && count >= HUGE_RUN && streams_need_prefetch;
}

INLINE vec plain_term(vec x, vec parameter) {
    (void)parameter;
    return x;
}

/* Whether the rows lie end to end, and fill at least a vector. */
INLINE bool may_read_ahead(const reduce_block *block) {
    return block->row_stride == (ptrdiff_t)block->columns && block->rows * block->columns >= LANES;
}

/* A run is whole vectors, then from 1 to LANES elements more. Those are the `wanted` lanes of the
 * vector at `offset`, which overlaps the one before if there is one. */
typedef struct {
    size_t whole, offset;
    mask wanted;
} run_end;

INLINE run_end end_of_run(size_t count) {
    const size_t whole = (count - 1) / LANES * LANES;
    if (whole == 0) return (run_end){0, 0, first_lanes(count)};
    return (run_end){whole, count - LANES, ~first_lanes(whole + LANES - count)};
}

/* The elements of a run after its last whole FOLD_STEP. */
INLINE vec combine_rest(const lane *from, size_t count, lane identity, vec parameter, term_fn *term,
                        combine_fn *combine) {
    if (count % FOLD_STEP == 0) return splat(identity);
    const run_end end = end_of_run(count);
    const vec last = load_first(from + end.offset, smaller(count, LANES), 0);
    vec rest = choose(end.wanted, term(last, parameter), splat(identity));
    for (size_t i = count / FOLD_STEP * FOLD_STEP; i < end.whole; i += LANES)
        rest = combine(rest, term(load(from + i), parameter));
    return rest;
}

/* Steps `first` to `end` of a run of `count`. Each takes a pair of vectors into every chain. */
INLINE vec combine_steps(const lane *from, size_t count, size_t first, size_t end, bool is_far,
                         vec so_far, lane identity, vec parameter, term_fn *term,
                         combine_fn *combine) {
    if (first == end) return so_far;
    const bool streamed = count >= STREAMED_RUN;
    const size_t gap = 2 * LANES * (streamed ? count / FOLD_STEP : 1);
    const size_t advance = streamed ? 2 * LANES : FOLD_STEP;
    vec chains[STREAMS];
    UNROLLED for (size_t j = 0; j < STREAMS; j++) chains[j] = splat(identity);
    for (const lane *at = from + first * advance; at < from + end * advance; at += advance) {
        if (!streamed) prefetch_stream(at, LOOK_AHEAD, FOLD_STEP);
        if (RARELY(is_far)) {
            UNROLLED for (size_t j = 0; j < STREAMS; j++) prefetch_across_pages(at + j * gap, 2);
        }
        UNROLLED for (size_t j = 0; j < STREAMS; j++) chains[j] =
            combine(chains[j], combine(term(load(at + j * gap), parameter),
                                       term(load(at + j * gap + LANES), parameter)));
    }
    return combine(fold_vectors(chains, STREAMS, combine), so_far);
}

INLINE vec combine_run(const lane *from, size_t count, lane identity, vec parameter, term_fn *term,
                       combine_fn *combine) {
    const vec rest = combine_rest(from, count, identity, parameter, term, combine);
    return combine_steps(from, count, 0, count / FOLD_STEP, is_far_run(count), rest, identity,
                         parameter, term, combine);
}

#endif
