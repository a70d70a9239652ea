/* The loops of pooling, over a run of targets that each gather a rectangle of sources. */
#ifndef KERNELS_POOLING_GATHER_H
#define KERNELS_POOLING_GATHER_H

#include "kernels/reduce/total.h"
#include "kernels/simd/stored.h"
#include "kernels/simd/unordered.h"

enum {
    FEW_TAPS = 16,  /* whose sum does not drift */
    FIXED_TAPS = 9, /* the most that get unrolled loops */
};

/* With each vector that is gathered, `at` is prefetched, and perhaps `at + gap`. Then `at` advances
 * by `step` bytes. */
typedef struct {
    uintptr_t at, gap, step;
} lookahead;

/* Targets are the pixels that are written, and sources those that are read. `own` is the offset of
 * the first target, and `corner` that of the top left of its `rows` by `columns` sources. The run
 * has `count` targets in each of `lines` rows of each of `images`. Offsets and steps count
 * elements. */
typedef struct {
    tn_dtype dtype; /* of the sources and the values */
    const void *sources, *values;
    lane *out, *winners;
    ptrdiff_t count, channels, own, own_step, corner, corner_step;
    ptrdiff_t lines, own_pitch; /* rows of targets that gather alike */
    ptrdiff_t images, own_image, source_image;
    ptrdiff_t rows, columns, row_step, column_step;
    ptrdiff_t ring;  /* the sources' rows start over after so many elements */
    ptrdiff_t below; /* from a source to that of the next row of targets */
    unsigned_lane number, row_numbers, column_numbers; /* the first tap's, and the steps */
    lane divisor;
    lookahead *ahead;
} target_run;

typedef enum {
    LARGEST,
    PICK,   /* the value at the place of the largest source */
    WINNER, /* the number of that source's tap, and a copy of the target's own value */
    MEAN,
    SUM,
    CREDIT /* the sum of the sources whose value is the number of their tap */
} operation;

INLINE ptrdiff_t row_offset(const target_run *r, ptrdiff_t row) {
    const ptrdiff_t offset = row * r->row_step;
    return r->corner + offset < r->ring ? offset : offset - r->ring;
}

INLINE vec tap_number(const target_run *r, ptrdiff_t row, ptrdiff_t column) {
    return (vec)((uvec){0} + (unsigned_lane)(r->number + (unsigned_lane)row * r->row_numbers +
                                             (unsigned_lane)column * r->column_numbers));
}

INLINE const char *element(tn_dtype dtype, const void *data, ptrdiff_t offset) {
    return (const char *)data + offset * (ptrdiff_t)stored_size(dtype);
}

static __attribute__((noinline)) vec load_few_halves(tn_dtype dtype, const void *from,
                                                     size_t count) {
    u16 padded[VECTOR_BYTES / sizeof(u16)] = {0};
    memcpy(padded, from, count * sizeof *padded);
    return load_stored(dtype, padded);
}

INLINE vec fetch(tn_dtype dtype, const void *data, ptrdiff_t offset, size_t lanes) {
    const void *from = element(dtype, data, offset);
    if (lanes == LANES) return load_stored(dtype, from);
    if (LANE_BITS == 64 || dtype == LANE_DTYPE) return load_first(from, lanes, 0);
    return load_few_halves(dtype, from, lanes);
}

/* The mean of taps that are scaled by `shrink`, which can keep their sum from overflowing. */
static __attribute__((noinline)) vec long_mean(const target_run *r, ptrdiff_t corner, size_t lanes,
                                               lane shrink) {
    totals total = {0};
    for (ptrdiff_t i = 0; i < r->rows; i++, corner += r->row_step)
        for (ptrdiff_t j = 0; j < r->columns; j++)
            total = add_to_totals(
                total, shrink * fetch(r->dtype, r->sources, corner + j * r->column_step, lanes));
    return totals_over(total, r->divisor * shrink);
}

INLINE vec add_sources(operation op, const target_run *r, ptrdiff_t corner, size_t lanes) {
    const tn_dtype dtype = op == MEAN ? r->dtype : LANE_DTYPE;
    vec sum = {0};
    for (ptrdiff_t i = 0; i < r->rows; i++) {
        for (ptrdiff_t j = 0, at = corner + row_offset(r, i); j < r->columns;
             j++, at += r->column_step) {
            const vec x = fetch(dtype, r->sources, at, lanes);
            sum += op != CREDIT ? x
                                : zero_unless((mask)((ivec)fetch(dtype, r->values, at, lanes) ==
                                                     (ivec)tap_number(r, i, j)),
                                              x);
        }
    }
    return sum;
}

INLINE vec mean_of_sources(const target_run *r, ptrdiff_t corner, size_t lanes) {
    const vec mean = r->rows * r->columns > FEW_TAPS
                         ? long_mean(r, corner, lanes, 1)
                         : add_sources(MEAN, r, corner, lanes) / r->divisor;
    if (!RARELY(any(~is_finite(mean)))) return mean;
    /* The totals of f32 are doubles. */
    return choose(is_finite(mean), mean, long_mean(r, corner, lanes, BY_PRECISION(1, 0x1p-32)));
}

/* The first of equal sources wins, and the last NaN. */
INLINE vec rank_sources(operation op, const target_run *r, ptrdiff_t corner, size_t lanes) {
    vec best = splat(-INFINITY), kept = op == WINNER ? tap_number(r, 0, 0) : (vec){0};
    if (op == PICK && r->rows > 0) kept = fetch(r->dtype, r->values, corner, lanes);
    for (ptrdiff_t i = 0; i < r->rows; i++, corner += r->row_step) {
        for (ptrdiff_t j = 0, at = corner; j < r->columns; j++, at += r->column_step) {
            const vec x = fetch(r->dtype, r->sources, at, lanes);
            const mask wins = (mask)(x > best) | is_nan(x);
            best = op == LARGEST ? greater(x, best) : choose(wins, x, best);
            kept = op == LARGEST ? (vec)((mask)kept | is_nan(x))
                   : op == PICK  ? choose(wins, fetch(r->dtype, r->values, at, lanes), kept)
                                 : choose(wins, tap_number(r, i, j), kept);
        }
    }
    return op == LARGEST ? (vec)((mask)best | (mask)kept) : kept;
}

/* A place in a run, which goes target by target through each line of each image. */
typedef struct {
    ptrdiff_t own, corner, left, line, image;
} cursor;

INLINE cursor first_target(const target_run *r) {
    return (cursor){r->own, r->corner, r->count, 0, 0};
}

INLINE bool next_target(const target_run *r, ptrdiff_t own_step, ptrdiff_t corner_step, cursor *c) {
    c->own += own_step, c->corner += corner_step;
    if (--c->left) return true;
    if (++c->line == r->lines) {
        if (++c->image == r->images) return false;
        c->line = 0;
    }
    c->left = r->count;
    c->own = r->own + c->image * r->own_image + c->line * r->own_pitch;
    c->corner = r->corner + c->image * r->source_image + c->line * r->below;
    return true;
}

/* A target's last vector overlaps the one before it, if there is one. */
INLINE void gather_any(operation op, const target_run *given) {
    const target_run r = *given;
    const size_t lanes = smaller(LANES, (size_t)r.channels);
    cursor c = first_target(&r);
    do {
        for (ptrdiff_t done = 0; done < r.channels; done += LANES) {
            const ptrdiff_t channel = (ptrdiff_t)smaller((size_t)done, (size_t)r.channels - lanes);
            const ptrdiff_t own = c.own + channel, corner = c.corner + channel;
            const vec result = op == MEAN                  ? mean_of_sources(&r, corner, lanes)
                               : op == SUM || op == CREDIT ? add_sources(op, &r, corner, lanes)
                                                           : rank_sources(op, &r, corner, lanes);
            store_first((op == WINNER ? r.winners : r.out) + own, result, lanes);
            if (op == WINNER) store_first(r.out + own, fetch(r.dtype, r.values, own, lanes), lanes);
        }
    } while (next_target(&r, r.own_step, r.corner_step, &c));
}

/* A few taps in row-major order. A maximum may repeat the last, to reach a count that has_loop. */
typedef struct {
    ptrdiff_t offsets[FIXED_TAPS];
    vec numbers[FIXED_TAPS];
} tap_list;

/* Adds to `needs_redo` the lanes that are left to gather_any: NaN among ranked taps, or an
 * overflow. */
INLINE vec combine_taps(operation op, const vec *x, const vec *numbers, int taps, lane divisor,
                        mask *needs_redo) {
    vec result = op == LARGEST || op == WINNER ? x[0] : x[0] + 0;
    UNROLLED for (int t = 1; t < taps; t++) result =
        op == LARGEST || op == WINNER ? greater(x[t], result) : result + x[t];
    if (op == SUM || op == CREDIT) return result;
    if (op == MEAN) {
        *needs_redo |= ~is_finite(result);
        return result / divisor;
    }
    *needs_redo |= lanes_with_nan(x, (size_t)taps / 2 * 2);
    if (taps % 2) *needs_redo |= is_nan(x[taps - 1]);
    if (op == LARGEST) return result;
    vec winner = numbers[taps - 1];
    UNROLLED for (int t = taps - 2; t >= 0; t--) winner =
        choose((mask)(x[t] == result), numbers[t], winner);
    return winner;
}

INLINE void look_ahead(lookahead *ahead, bool twice) {
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    __builtin_prefetch((const void *)ahead->at);
    if (twice) __builtin_prefetch((const void *)(ahead->at + ahead->gap));
    /* NOLINTEND(performance-no-int-to-ptr) */
    ahead->at += ahead->step;
}

INLINE vec fetch_fixed(tn_dtype dtype, const void *from, size_t lanes, bool is_partial) {
    return is_partial ? (vec)load_partial(from, lanes, sizeof(lane)) : load_stored(dtype, from);
}

/* The loop for a constant number of `taps`. Returns false if gather_any must redo the run. */
INLINE bool gather_fixed(operation op, const target_run *r, const tap_list *list, tn_dtype dtype,
                         int taps, bool is_partial) {
    const size_t lanes = is_partial ? (size_t)r->channels : LANES;
    const ptrdiff_t size = (ptrdiff_t)stored_size(dtype), last = r->channels - (ptrdiff_t)lanes;
    const ptrdiff_t to_values =
        op == CREDIT ? (const char *)r->values - (const char *)r->sources : 0;
    const lane divisor = r->divisor;
    ptrdiff_t offsets[FIXED_TAPS];
    UNROLLED for (int t = 0; t < taps; t++) offsets[t] = t ? list->offsets[t] * size : 0;
    mask needs_redo = {0};
    const ptrdiff_t own_step = r->own_step, corner_step = r->corner_step;
    const char *sources = r->sources, *values = r->values;
    lane *out = op == WINNER ? r->winners : r->out, *copies = r->out;
    lookahead ahead = *r->ahead;
    cursor c = first_target(r);
    do {
        for (ptrdiff_t channel = 0;; channel = channel + LANES < last ? channel + LANES : last) {
            const char *from = sources + (c.corner + channel) * size;
            const ptrdiff_t own = c.own + channel;
            vec x[FIXED_TAPS];
            UNROLLED for (int t = 0; t < taps; t++) {
                x[t] = fetch_fixed(dtype, from + offsets[t], lanes, is_partial);
                if (op != CREDIT) continue;
                const vec winner =
                    fetch_fixed(dtype, from + offsets[t] + to_values, lanes, is_partial);
                x[t] = zero_unless((mask)((ivec)winner == (ivec)list->numbers[t]), x[t]);
            }
            if (!is_partial) look_ahead(&ahead, op != SUM && op != CREDIT && taps > 1);
            store_first(out + own, combine_taps(op, x, list->numbers, taps, divisor, &needs_redo),
                        lanes);
            if (op == WINNER)
                store_first(copies + own,
                            fetch_fixed(dtype, values + own * size, lanes, is_partial), lanes);
            if (is_partial || channel == last) break;
        }
    } while (next_target(r, own_step, corner_step, &c));
    r->ahead->at = ahead.at;
    return !any(needs_redo);
}

INLINE bool has_loop(operation op, ptrdiff_t taps) {
    if (taps == 4 || taps == 9) return true;
    return op != LARGEST && op != WINNER && (taps == 1 || taps == 6 || (taps == 2 && op != MEAN));
}

INLINE bool gather_stored(operation op, const target_run *r, const tap_list *list, int taps) {
    const bool takes_halves = LANE_BITS == 32 && op != SUM && op != CREDIT;
    if (!has_loop(op, taps)) return false;
    const bool has_halves = takes_halves && r->dtype != LANE_DTYPE;
    if (r->channels < LANES)
        return LANE_BITS == 32 && !has_halves && gather_fixed(op, r, list, LANE_DTYPE, taps, true);
    if (!has_halves) return gather_fixed(op, r, list, LANE_DTYPE, taps, false);
    return r->dtype == TN_F16 ? gather_fixed(op, r, list, TN_F16, taps, false)
                              : gather_fixed(op, r, list, TN_BF16, taps, false);
}

INLINE bool try_fixed(operation op, const target_run *r) {
    ptrdiff_t taps = r->rows * r->columns;
    if (op == PICK || taps < 1 || taps > FIXED_TAPS) return false;
    tap_list list;
    for (ptrdiff_t i = 0, t = 0; i < r->rows; i++) {
        for (ptrdiff_t j = 0, at = row_offset(r, i); j < r->columns;
             j++, t++, at += r->column_step) {
            list.offsets[t] = at;
            if (op == WINNER || op == CREDIT) list.numbers[t] = tap_number(r, i, j);
        }
    }
    for (; (op == LARGEST || op == WINNER) && !has_loop(op, taps); taps++) {
        list.offsets[taps] = list.offsets[taps - 1];
        if (op == WINNER) list.numbers[taps] = list.numbers[taps - 1];
    }
    switch (taps) {
    case 1: return gather_stored(op, r, &list, 1);
    case 2: return gather_stored(op, r, &list, 2);
    case 4: return gather_stored(op, r, &list, 4);
    case 6: return gather_stored(op, r, &list, 6);
    case 9: return gather_stored(op, r, &list, 9);
    default: return false;
    }
}

INLINE void gather(operation op, const target_run *r) {
    if (!try_fixed(op, r)) gather_any(op, r);
}

#endif
