/* The loops of layer and RMS normalization. They measure rows (sum their moments), write their
 * results, or do both at once. */
#ifndef KERNELS_NORMALIZE_ROW_PASSES_H
#define KERNELS_NORMALIZE_ROW_PASSES_H

#include "kernels/loops/line.h"
#include "kernels/normalize/access.h"

enum { FETCHED_BYTES = 1024 };

/* The normalized value is n = (x unit - mean) inverse + residue, where `inverse` is the reciprocal
 * of the standard deviation. For a group of rows, lane i belongs to row i. For one row (of_row),
 * all lanes are equal. */
typedef struct {
    vec unit; /* 1, or a power of two that brings the squares into range */
    vec mean, inverse;
    vec residue;         /* makes up for the rounding of the mean */
    vec mean_h, mean_hn; /* backward: the means of h and h n, with h = gradient gain */
} statistics;

INLINE vec broadcast_lane(const vec *v, size_t i) { return splat(((const lane *)v)[i]); }

INLINE statistics of_row(const statistics *group, size_t i) {
    return (statistics){broadcast_lane(&group->unit, i),    broadcast_lane(&group->mean, i),
                        broadcast_lane(&group->inverse, i), broadcast_lane(&group->residue, i),
                        broadcast_lane(&group->mean_h, i),  broadcast_lane(&group->mean_hn, i)};
}

INLINE vec deviation(vec x, const statistics *s) { return vfma(x, s->unit, -s->mean); }

INLINE vec normalized(vec x, const statistics *s) {
    return vfma(deviation(x, s), s->inverse, s->residue);
}

/* The sums over a row: of d, d^2, h and h d, where d is the deviation from a pivot, an estimate of
 * the mean. The last two are for going backward. */
enum { OF_D, OF_SQUARES, OF_H, OF_H_D, MOMENTS };

/* The lanes' shares of each sum, for a group's rows. */
typedef struct {
    vec of[MOMENTS][LANES];
} moment_parts;

/* A pass over rows [first, end) of a group that is measured, of one that is written, or of both.
 * The `_at` fields are the groups' offsets in elements. A group with NULL statistics is left
 * out. */
typedef struct {
    size_t first, end;
    size_t measured_at, written_at;
    const statistics *measured, *written;
    moment_parts *parts;
} row_pass;

/* Constant after inlining. */
typedef struct {
    bool is_backward;
    tn_dtype stored;
    bool only_measures; /* going backward, where both at once would run out of registers */
} variant;

INLINE int moments_of(variant v) { return v.is_backward ? MOMENTS : OF_H; }

/* For a step from column `left` of the row at `at`. */
INLINE void add_moments(vec *sums, const normalize_block *b, size_t at, size_t left, size_t count,
                        const statistics *s, variant v) {
    const size_t place = at + left, lanes = smaller(count, LANES);
    vec x[STEP_VECTORS], own[MOMENTS];
    load_step(x, b, place, count, v.stored);
    UNROLLED for (size_t k = 0; k < vectors_in(count); k++) {
        vec d = deviation(x[k], s);
        if (count < LANES) d = zero_unless(first_lanes(count), d);
        own[OF_D] = k ? own[OF_D] + d : d;
        own[OF_SQUARES] = k ? vfma(d, d, own[OF_SQUARES]) : d * d;
        if (!v.is_backward) continue;
        const vec h = load_first((const lane *)b->gradient + place + k * LANES, lanes, 0) *
                      load_first((const lane *)b->gain + left + k * LANES, lanes, 0);
        own[OF_H] = k ? own[OF_H] + h : h;
        own[OF_H_D] = k ? vfma(h, d, own[OF_H_D]) : h * d;
    }
    UNROLLED for (int k = 0; k < moments_of(v); k++) sums[k] += own[k];
}

INLINE void write_result(const normalize_block *b, size_t at, size_t left, size_t count,
                         const statistics *s, tn_dtype stored) {
    const size_t lanes = smaller(count, LANES);
    vec y[STEP_VECTORS];
    load_step(y, b, at + left, count, stored);
    UNROLLED for (size_t k = 0; k < vectors_in(count); k++) y[k] = normalized(y[k], s);
    const lane *gain = (const lane *)b->gain + left;
    if (b->centred) {
        UNROLLED for (size_t k = 0; k < vectors_in(count); k++) y[k] =
            vfma(y[k], load_first(gain + k * LANES, lanes, 0),
                 load_first((const lane *)b->bias + left + k * LANES, lanes, 0));
    } else {
        UNROLLED for (size_t k = 0; k < vectors_in(count); k++) y[k] *=
            load_first(gain + k * LANES, lanes, 0);
    }
    store_step(b, at + left, y, count, stored);
}

/* The gradient of x is (h - mean(h) - n mean(h n)) / standard deviation. Those of the gain and the
 * bias are added to `sums`. */
INLINE void write_gradient(const normalize_block *b, size_t at, size_t left, size_t count,
                           const statistics *s) {
    const size_t lanes = smaller(count, LANES);
    lane *of_gain = (lane *)b->sums + left, *of_bias = of_gain + sums_stride(b->width);
    vec y[STEP_VECTORS];
    UNROLLED for (size_t k = 0; k < vectors_in(count); k++) {
        const size_t place = at + left + k * LANES;
        const vec g = load_first((const lane *)b->gradient + place, lanes, 0);
        const vec gain = load_first((const lane *)b->gain + left + k * LANES, lanes, 0);
        const vec n = normalized(load_first((const lane *)b->x + place, lanes, 0), s);
        store(of_gain + k * LANES, vfma(n, g, load(of_gain + k * LANES)));
        if (b->centred) store(of_bias + k * LANES, g + load(of_bias + k * LANES));
        y[k] = vfma(n, -s->mean_hn, vfma(g, gain, -s->mean_h)) * (s->inverse * s->unit);
    }
    store_step(b, at + left, y, count, LANE_DTYPE);
}

/* Going forward, this prefetches FETCHED_BYTES ahead in `near`. Going backward, the block may be a
 * staged copy, so it follows the `hinted` address instead. */
INLINE void prefetch_step(const normalize_block *b, const void *near, uintptr_t hinted,
                          size_t place, size_t count, variant v) {
    const size_t size = stored_size(v.stored);
    UNROLLED for (size_t i = 0; i < vectors_in(count) * LANES; i += LINE_BYTES / size)
        prefetch_address(v.is_backward ? hinted + (place + i) * b->next.size
                                       : (uintptr_t)near + (place + i) * size + FETCHED_BYTES);
}

/* A row of each group. */
typedef struct {
    size_t measured_at, written_at;
    bool measures, writes;
    statistics measured, written;
    vec sums[MOMENTS];
} row_pair;

INLINE void take_step(row_pair *r, const normalize_block *b, size_t left, size_t count, variant v) {
    if (r->measures) {
        prefetch_step(b, b->x, b->next.input, r->measured_at + left, count, v);
        if (v.is_backward)
            prefetch_step(b, NULL, b->next.second_input, r->measured_at + left, count, v);
        add_moments(r->sums, b, r->measured_at, left, count, &r->measured, v);
    }
    if (!r->writes) return;
    if (!b->bypasses) prefetch_step(b, b->out, b->next.output, r->written_at + left, count, v);
    if (v.is_backward)
        write_gradient(b, r->written_at, left, count, &r->written);
    else
        write_result(b, r->written_at, left, count, &r->written, v.stored);
}

/* Columns [first, end) of the pass's rows. */
INLINE void pass_piece(const normalize_block *block, const row_pass *pass, size_t first, size_t end,
                       variant v) {
    const normalize_block b = *block;
    const row_pass p = *pass;
    const statistics *measured = p.measured ? p.measured : p.written,
                     *written = p.written ? p.written : measured;
    for (size_t i = p.first; i < p.end; i++) {
        row_pair r = {p.measured_at + i * b.width,
                      p.written_at + i * b.width,
                      v.is_backward ? v.only_measures : p.measured != NULL,
                      v.is_backward ? !v.only_measures : p.written != NULL,
                      of_row(measured, i),
                      of_row(written, i),
                      {splat(0), splat(0), splat(0), splat(0)}};
        size_t left = first;
        for (; left + STEP <= end; left += STEP) take_step(&r, &b, left, STEP, v);
        for (; left + LANES <= end; left += LANES) take_step(&r, &b, left, LANES, v);
        if (left < end) take_step(&r, &b, left, (end - left) % LANES, v);
        if (!r.measures) continue;
        UNROLLED for (int k = 0; k < moments_of(v); k++) p.parts->of[k][i] = r.sums[k];
    }
}

#define PASS(name, ...)                                                                            \
    static __attribute__((noinline)) void name(const normalize_block *b, const row_pass *p,        \
                                               size_t first, size_t end) {                         \
        pass_piece(b, p, first, end, (variant){__VA_ARGS__});                                      \
    }
PASS(measure_backward, true, LANE_DTYPE, true)
PASS(write_backward, true, LANE_DTYPE, false)
PASS(forward_piece, false, LANE_DTYPE, false)
PASS(f16_piece, false, TN_F16, false)
PASS(bf16_piece, false, TN_BF16, false)

static void pass_columns(const normalize_block *b, const row_pass *p, size_t first, size_t end) {
    if (b->gradient)
        (p->measured ? measure_backward : write_backward)(b, p, first, end);
    else if (LANE_BITS == 64 || b->stored == LANE_DTYPE)
        forward_piece(b, p, first, end);
    else
        (b->stored == TN_F16 ? f16_piece : bf16_piece)(b, p, first, end);
}

/* A long row is summed in pieces, to bound the rounding error. */
static void pass_rows(const normalize_block *b, row_pass p) {
    enum { PIECE = LINE_BLOCK * STEP };
    if (b->width <= PIECE || !p.measured) {
        pass_columns(b, &p, 0, b->width);
        return;
    }
    for (const size_t last = p.end; p.first < last; p.first++) {
        p.end = p.first + 1;
        totals all[MOMENTS] = {{{0}, {0}}};
        for (size_t left = 0; left < b->width; left += PIECE) {
            pass_columns(b, &p, left, smaller(b->width, left + PIECE));
            for (int k = 0; k < (b->gradient ? MOMENTS : OF_H); k++) {
                all[k] = add_to_totals(all[k], p.parts->of[k][p.first]);
                p.parts->of[k][p.first] = totals_value(all[k]);
            }
        }
    }
}

static void measure_rows(moment_parts *parts, const normalize_block *b, size_t at, size_t rows,
                         const statistics *s) {
    pass_rows(b, (row_pass){.end = rows, .measured_at = at, .measured = s, .parts = parts});
}

#endif
