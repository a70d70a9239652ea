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
/* The same for MEMORY_STREAMS runs of at least FOLD_STEP, which start `gap` apart. A sum has the
 * bits that it has alone. */
typedef void runs_fn(vec *parts, const lane *from, ptrdiff_t gap, size_t count, vec parameter);
/* Takes the parts of LANES outputs into the state. */
typedef void update_fn(reduce_state state, size_t output, vec part, combine_fn *combine);

/* From this length on, a run or a block is read as several streams. */
enum { STREAMED_RUN = ((HAS_WIDE_VECTORS ? 32 : 64) << 10) / sizeof(lane) };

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

/* For a pass down `rows` rows at a time, which are more streams than the hardware follows: how far
 * ahead of an element to prefetch. */
INLINE ptrdiff_t lead_of_pass(const reduce_block *block, size_t rows) {
    return block->columns < 32 * LINE_LANES ? (ptrdiff_t)rows * block->row_stride : 2 * LINE_LANES;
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

/* Shorter runs are combined one vector after another, as they are when several go side by side. */
enum { STEPPED_RUN = 2 * FOLD_STEP };

/* The elements of a run after its first `steps` of FOLD_STEP. */
INLINE vec combine_rest(const lane *from, size_t steps, size_t count, lane identity, vec parameter,
                        term_fn *term, combine_fn *combine) {
    if (count == steps * FOLD_STEP) return splat(identity);
    const run_end end = end_of_run(count);
    const vec last = load_first(from + end.offset, smaller(count, LANES), 0);
    vec rest = choose(end.wanted, term(last, parameter), splat(identity));
    for (size_t i = steps * FOLD_STEP; i < end.whole; i += LANES)
        rest = combine(rest, term(load(from + i), parameter));
    return rest;
}

/* Takes `steps` of FOLD_STEP elements from each of a constant number of runs into its chain. */
INLINE void combine_steps(vec *chains, size_t ways, const lane *from, ptrdiff_t gap, size_t steps,
                          bool is_far, vec parameter, term_fn *term, combine_fn *combine) {
    for (size_t i = 0; i < steps * FOLD_STEP; i += FOLD_STEP) {
        UNROLLED for (size_t k = 0; k < ways; k++) {
            const lane *at = from + (ptrdiff_t)k * gap + i;
            if (ways == 1) prefetch_stream(at, LOOK_AHEAD, FOLD_STEP);
            if (RARELY(is_far)) prefetch_across_pages(at, FOLD_STEP / LINE_LANES);
            vec x[FOLD_CHAINS];
            UNROLLED for (size_t j = 0; j < FOLD_CHAINS; j++) x[j] =
                term(load(at + j * LANES), parameter);
            chains[k] = combine(chains[k], fold_vectors(x, FOLD_CHAINS, combine));
        }
    }
}

/* A constant number of runs, which start `gap` apart. */
INLINE void combine_runs(vec *parts, size_t ways, const lane *from, ptrdiff_t gap, size_t count,
                         lane identity, vec parameter, term_fn *term, combine_fn *combine) {
    const size_t steps = count < STEPPED_RUN ? 0 : count / FOLD_STEP;
    vec chains[MEMORY_STREAMS];
    UNROLLED for (size_t k = 0; k < ways; k++) chains[k] = splat(identity);
    combine_steps(chains, ways, from, gap, steps, ways > 1 && is_far_run(ways * count), parameter,
                  term, combine);
    UNROLLED for (size_t k = 0; k < ways; k++) parts[k] = chains[k];
    if (count == steps * FOLD_STEP) return;
    _Pragma("GCC unroll 1") for (size_t k = 0; k < ways; k++) parts[k] =
        combine(parts[k], combine_rest(from + (ptrdiff_t)k * gap, steps, count, identity, parameter,
                                       term, combine));
}

INLINE vec combine_run(const lane *from, size_t count, lane identity, vec parameter, term_fn *term,
                       combine_fn *combine) {
    vec part;
    combine_runs(&part, 1, from, 0, count, identity, parameter, term, combine);
    return part;
}

/* A long run as several streams, each of whole vectors, and what remains. */
INLINE vec combine_long_run(const lane *from, size_t count, vec parameter, run_fn *run,
                            runs_fn *runs, combine_fn *combine) {
    const size_t gap = (((count - 1) / MEMORY_STREAMS / FOLD_STEP - 1) | 1) * FOLD_STEP;
    vec parts[MEMORY_STREAMS];
    runs(parts, from, (ptrdiff_t)gap, gap, parameter);
    return combine(fold_vectors(parts, MEMORY_STREAMS, combine),
                   run(from + MEMORY_STREAMS * gap, count - MEMORY_STREAMS * gap, parameter));
}

#endif
