/* The loop of every elementwise kernel. An op is a function on vectors; this applies it to several
 * at a time, since one alone would wait on latency, and takes the tail through it too. */
#ifndef KERNELS_LOOPS_MAP_H
#define KERNELS_LOOPS_MAP_H

#include "kernels/loops/ahead.h"

typedef struct {
    vec x, y, z, w;
} operands;

typedef vec map_fn(operands in);
typedef mask test_fn(operands in);

enum { MAP_UNROLL = 4, MAP_STEP = MAP_UNROLL * LANES };
_Static_assert(MAP_LONGEST_STEP % MAP_STEP == 0, "the iterator's cuts keep places");

/* Where the loop reads. A scalar becomes a short repeated run whose index is masked to 0, so that
 * one loop serves every mix of scalars and runs. */
typedef struct {
    const void *data[MAP_MAX_INPUTS];
    size_t index_mask[MAP_MAX_INPUTS];
    int arity;
    bool condition_first; /* the first input holds bools, and arrives as a mask */
} map_inputs;

INLINE map_inputs open_inputs(const map_run *run, int arity, bool condition_first,
                              vec repeats[][MAP_UNROLL]) {
    map_inputs inputs = {.arity = arity, .condition_first = condition_first};
    UNROLLED for (int k = 0; k < MAP_MAX_INPUTS; k++) {
        if (k >= arity) continue;
        bool scalar = arity > 1 && (run->scalars >> k & 1);
        inputs.data[k] = scalar ? repeats[k] : run->in[k];
        inputs.index_mask[k] = scalar ? 0 : SIZE_MAX;
        if (!scalar) continue;
        vec value = condition_first && k == 0 ? (vec)((u8v){0} + *(const u8 *)run->in[k])
                                              : splat(*(const lane *)run->in[k]);
        UNROLLED for (int j = 0; j < MAP_UNROLL; j++) repeats[k][j] = value;
    }
    return inputs;
}

INLINE vec load_condition(const u8 *from, size_t count) {
    if (count == LANES) return (vec)load_bools(from, sizeof(lane));
    u8 padded[LANES] = {0};
    memcpy(padded, from, count);
    return (vec)load_bools(padded, sizeof(lane));
}

/* `count` lanes from index `step + offset`. Missing lanes are 1, which is extreme for no op. */
INLINE operands load_operands(const map_inputs *inputs, size_t step, size_t offset, size_t count) {
    vec in[MAP_MAX_INPUTS] = {{0}};
    /* Bounded by the arity, Clang would unroll this too late to keep `inputs` in registers. */
    UNROLLED for (int k = 0; k < MAP_MAX_INPUTS; k++) {
        if (k >= inputs->arity) continue;
        size_t at = (step & inputs->index_mask[k]) + offset;
        in[k] = inputs->condition_first && k == 0
                    ? load_condition((const u8 *)inputs->data[k] + at, count)
                    : load_first((const lane *)inputs->data[k] + at, count, 1);
    }
    return (operands){in[0], in[1], in[2], in[3]};
}

INLINE void prefetch_step(const map_inputs *inputs, size_t step) {
    UNROLLED for (int k = 0; k < MAP_MAX_INPUTS; k++) {
        if (k >= inputs->arity || (k == 0 && inputs->condition_first)) continue;
        const size_t at = step & inputs->index_mask[k];
        if (HAS_WIDE_VECTORS)
            prefetch_across_pages((const lane *)inputs->data[k] + at, MAP_STEP / LINE_LANES);
        else
            prefetch_span(inputs->data[k], (ptrdiff_t)at + 2 * LOOK_AHEAD, MAP_STEP);
    }
}

INLINE void prefetch_near(const map_run *run, const map_inputs *inputs, lane *out, size_t step) {
    if (!HAS_WIDE_VECTORS || !run->fetch_result) return;
    prefetch_result(run, out + step, MAP_STEP);
    if (LANE_IS_FLOAT && inputs->arity <= 2 && run->fetch_first)
        prefetch_span(inputs->data[0], (ptrdiff_t)step + LOOK_AHEAD / 2, MAP_STEP);
}

INLINE void store_step(lane *to, const vec results[MAP_UNROLL], bool stream) {
    if (RARELY(stream)) {
        UNROLLED for (size_t j = 0; j < MAP_UNROLL; j++)
            store_streaming(to + j * LANES, (u8v)results[j]);
    } else {
        UNROLLED for (size_t j = 0; j < MAP_UNROLL; j++) store(to + j * LANES, results[j]);
    }
}

/* Replaces the rare lanes of `count` results at `at`. Without `careful`, fails if there are any. */
INLINE bool mend_rare_lanes(const map_inputs *inputs, size_t at, size_t count, vec *results,
                            test_fn *is_rare, map_fn *careful) {
    if (!careful) return false;
    _Pragma("GCC unroll 1") for (size_t done = 0; done < count; done += LANES, results++) {
        operands in = load_operands(inputs, at, done, smaller(LANES, count - done));
        mask rare = is_rare(in);
        if (any(rare)) *results = choose(rare, careful(in), *results);
    }
    return true;
}

INLINE bool map_step(const map_run *run, const map_inputs *inputs, lane *out, size_t i, bool stream,
                     map_fn *function, test_fn *is_rare, map_fn *careful) {
    vec results[MAP_UNROLL];
    mask rare = {0};
    UNROLLED for (size_t j = 0; j < MAP_UNROLL; j++) {
        operands in = load_operands(inputs, i, j * LANES, LANES);
        if (is_rare) rare |= is_rare(in);
        results[j] = function(in);
    }
    if (is_rare && RARELY(any(rare))) {
        vec mended[MAP_UNROLL]; /* a copy, so that `results` can stay in registers */
        UNROLLED for (size_t j = 0; j < MAP_UNROLL; j++) mended[j] = results[j];
        if (!mend_rare_lanes(inputs, i, MAP_STEP, mended, is_rare, careful)) return false;
        store_step(out + i, mended, stream);
        return true;
    }
    store_step(out + i, results, stream);
    if (RARELY(run->fetch_ahead)) prefetch_step(inputs, i);
    if (LANE_BITS >= 32) prefetch_near(run, inputs, out, i);
    return true;
}

INLINE bool map_loop(const map_run *run, int arity, bool condition_first, map_fn *function,
                     test_fn *is_rare, map_fn *careful) {
    vec repeats[MAP_MAX_INPUTS][MAP_UNROLL];
    const map_inputs inputs = open_inputs(run, arity, condition_first, repeats);
    lane *out = run->out;
    const size_t count = run->count, whole = count / MAP_STEP * MAP_STEP;
    const size_t gap = gap_of(run, MAP_STEP);
    const bool stream = may_stream(run);
    for (size_t first = 0; whole && first < gap; first += MAP_STEP)
        for (size_t i = first; i < whole; i += gap)
            if (!map_step(run, &inputs, out, i, stream, function, is_rare, careful)) return false;
    for (size_t i = whole; i < count; i += LANES) {
        size_t lanes = smaller(LANES, count - i);
        operands in = load_operands(&inputs, i, 0, lanes);
        vec result = function(in);
        if (is_rare && RARELY(any(is_rare(in)))) {
            if (!careful) return false;
            result = choose(is_rare(in), careful(in), result);
        }
        store_first(out + i, result, lanes);
    }
    return true;
}

/* out = function(in) */
INLINE const char *map(const map_run *run, int arity, map_fn *function) {
    map_loop(run, arity, false, function, NULL, NULL);
    return NULL;
}

/* out = is_rare(in) ? careful(in) : fast(in), with one branch for several vectors. Both functions
 * see every lane, so neither may trap on the other's. */
INLINE const char *map_guarded(const map_run *run, int arity, map_fn *fast, test_fn *is_rare,
                               map_fn *careful) {
    map_loop(run, arity, false, fast, is_rare, careful);
    return NULL;
}

/* out = function(in), or `reason` if any element is refused. `function` sees those too. */
INLINE const char *map_checked(const map_run *run, int arity, map_fn *function, test_fn *is_refused,
                               const char *reason) {
    return map_loop(run, arity, false, function, is_refused, NULL) ? NULL : reason;
}

/* out = function(in), where the first input holds bools and arrives as a mask in `x`. */
INLINE const char *map_with_condition(const map_run *run, int arity, map_fn *function) {
    map_loop(run, arity, true, function, NULL, NULL);
    return NULL;
}

INLINE void store_first_bools(u8 *to, mask m, size_t count) {
    u8 padded[LANES];
    store_bools(count == LANES ? to : padded, (u8v)m, sizeof(lane));
    if (count < LANES) memcpy(to, padded, count);
}

INLINE void store_step_of_bools(u8 *to, u8v masks[MAP_UNROLL]) {
    size_t size = sizeof(lane);
    size_t count = MAP_UNROLL;
    UNROLLED for (; count > (MAP_UNROLL + sizeof(lane) - 1) / sizeof(lane); size /= 2, count /= 2) {
        UNROLLED for (size_t j = 0; j < count / 2; j++) masks[j] =
            halve_masks(masks[2 * j], masks[2 * j + 1]);
    }
    UNROLLED for (size_t j = 0; j < count; j++) store_bools(to + j * VECTOR_BYTES, masks[j], size);
}

/* out = test(in), as bools. */
INLINE const char *map_test(const map_run *run, int arity, test_fn *test) {
    vec repeats[MAP_MAX_INPUTS][MAP_UNROLL];
    const map_inputs inputs = open_inputs(run, arity, false, repeats);
    u8 *out = run->out;
    const size_t count = run->count, whole = count / MAP_STEP * MAP_STEP;
    const size_t gap = gap_of(run, MAP_STEP);
    for (size_t first = 0; whole && first < gap; first += MAP_STEP) {
        for (size_t i = first; i < whole; i += gap) {
            u8v masks[MAP_UNROLL];
            UNROLLED for (size_t j = 0; j < MAP_UNROLL; j++) masks[j] =
                (u8v)test(load_operands(&inputs, i, j * LANES, LANES));
            store_step_of_bools(out + i, masks);
        }
    }
    for (size_t i = whole; i < count; i += LANES) {
        size_t lanes = smaller(LANES, count - i);
        store_first_bools(out + i, test(load_operands(&inputs, i, 0, lanes)), lanes);
    }
    return NULL;
}

#endif
