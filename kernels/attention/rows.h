/* What the attention kernels share: reading and writing rows, which keys a row sees, and the way
 * to the careful path. A row is *doubtful* if a score that it sees, or its result, is not finite.
 * An overflow may be the cause, so it is computed again in wider arithmetic. */
#ifndef KERNELS_ATTENTION_ROWS_H
#define KERNELS_ATTENTION_ROWS_H

#include "kernels/attention/slots.h"
#include "kernels/cast/slots.h"
#include "kernels/copy/slots.h"
#include "kernels/exponential/exp.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/simd/stored.h"
#include "kernels/tuning.h"

INLINE size_t larger(size_t a, size_t b) { return a > b ? a : b; }
INLINE size_t whole_vectors(size_t count) { return (count + LANES - 1) / LANES * LANES; }
INLINE size_t length_of(index_range r) { return r.end > r.first ? r.end - r.first : 0; }

/* Has bits set in the lanes where x is infinite or NaN. An OR gathers them with little latency. */
INLINE ivec non_finite_bits(vec x) { return (ivec)(x - x); /* NOLINT(misc-redundant-expression) */ }

/* Scratch memory is handed out by one function, which also measures it when `base` is NULL. The
 * careful path has the first rows. */
typedef struct {
    char *base;
    size_t used;
} arena;

enum { CAREFUL_ROWS = 6 };

/* Staged rows are this far apart: an odd number of cache lines, so that they use every set. */
INLINE size_t pitch_of(const attention_group *g) {
    const size_t line = LINE_BYTES / sizeof(lane);
    return padded_row(larger(g->depth, g->width)) | line;
}

INLINE arena open_arena(const attention_group *g, void *scratch) {
    return (arena){scratch, CAREFUL_ROWS * pitch_of(g) * sizeof(lane)};
}

INLINE void *take(arena *a, size_t count, size_t size) {
    void *taken = a->base ? a->base + a->used : NULL;
    a->used += (count * size + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES;
    return taken;
}

INLINE size_t element_bytes(tn_dtype dtype) { return dtype == TN_BOOL ? 1 : stored_size(dtype); }

/* The rows of `m` from `row` on. */
INLINE matrix rows_from(matrix m, tn_dtype dtype, size_t row) {
    m.data = (char *)m.data + (ptrdiff_t)row * m.row_stride * (ptrdiff_t)element_bytes(dtype);
    return m;
}

/* A row of the group, as a head and a query. Stepping spares a division. */
typedef struct {
    size_t head, query;
} row_place;

INLINE row_place place_of(const attention_group *g, size_t row) {
    return g->heads == 1 ? (row_place){0, row} : (row_place){row % g->heads, row / g->heads};
}

INLINE matrix row_at(const head_stack *s, tn_dtype dtype, row_place at, size_t column) {
    const ptrdiff_t offset = (ptrdiff_t)at.head * s->head_stride +
                             (ptrdiff_t)at.query * s->row_stride +
                             (ptrdiff_t)column * s->column_stride;
    return (matrix){(char *)s->data + offset * (ptrdiff_t)element_bytes(dtype), 0,
                    s->column_stride};
}

/* Bools are read as a mask to add: 0 where they are true, and -inf elsewhere. */
INLINE vec load_element(tn_dtype dtype, const char *row, size_t column) {
    if (dtype != TN_BOOL) return load_stored(dtype, row + column * stored_size(dtype));
    return zero_unless(~(mask)load_bools((const u8 *)row + column, sizeof(lane)), splat(-INFINITY));
}

INLINE void read_contiguous(tn_dtype dtype, lane *to, size_t pitch, matrix from, size_t rows,
                            size_t columns) {
    const size_t whole = columns / LANES * LANES;
    const size_t bytes = columns * element_bytes(dtype);
    const ptrdiff_t ahead =
        from.row_stride * (ptrdiff_t)(element_bytes(dtype) * tuned_attention_keys_ahead);
    const bool has_gaps = rows > 1 && from.row_stride != (ptrdiff_t)columns;
    for (size_t row = 0; row < rows; row++, to += pitch) {
        const char *at = rows_from(from, dtype, row).data;
        for (size_t i = 0; has_gaps && i < bytes; i += LINE_BYTES)
            prefetch((const lane *)at, (ahead + (ptrdiff_t)i) / (ptrdiff_t)sizeof(lane));
        GCC_UNROLLS(2)
        for (size_t i = 0; i < whole; i += LANES) store(to + i, load_element(dtype, at, i));
        if (whole == columns) continue;
        store(to + whole, splat(0));
        store(to + columns - LANES, load_element(dtype, at, columns - LANES));
    }
}

/* Copies the elements as they are stored, and then widens each row in place from its end. */
static inline void read_strided(tn_dtype dtype, lane *to, size_t pitch, matrix from, size_t rows,
                                size_t columns) {
    const size_t size = element_bytes(dtype);
    const size_t padded = whole_vectors(columns);
    for (size_t row = 0; row < rows; row++) store(to + row * pitch + padded - LANES, splat(0));
    copy_slots[dtype].tile(&(matrix){to, (ptrdiff_t)(pitch * sizeof(lane) / size), 1}, &from, rows,
                           columns);
    for (size_t row = 0; dtype != LANE_DTYPE && row < rows; row++, to += pitch)
        for (size_t i = padded; i > 0; i -= LANES)
            store(to + i - LANES, zero_unless(first_lanes(smaller(LANES, columns - (i - LANES))),
                                              load_element(dtype, (const char *)to, i - LANES)));
}

/* Stages rows as lanes, with zeros up to a whole vector. */
static inline void read_rows(tn_dtype dtype, lane *to, size_t pitch, matrix from, size_t rows,
                             size_t columns) {
    if (from.column_stride != 1 || columns < LANES)
        read_strided(dtype, to, pitch, from, rows, columns);
    else if (dtype == TN_BOOL)
        read_contiguous(TN_BOOL, to, pitch, from, rows, columns);
    else if (LANE_BITS == 64 || dtype == LANE_DTYPE)
        read_contiguous(LANE_DTYPE, to, pitch, from, rows, columns);
    else if (dtype == TN_F16)
        read_contiguous(TN_F16, to, pitch, from, rows, columns);
    else
        read_contiguous(TN_BF16, to, pitch, from, rows, columns);
}

INLINE void read_row(const attention_group *g, lane *to, const head_stack *s, size_t row,
                     size_t columns) {
    read_rows(g->dtype, to, whole_vectors(columns), row_at(s, g->dtype, place_of(g, row), 0), 1,
              columns);
}

/* The mask's terms for up to KEY_BLOCK keys. */
INLINE void read_mask(const attention_group *g, lane *to, size_t row, size_t key, size_t count) {
    read_rows(g->mask_dtype, to, KEY_BLOCK, row_at(&g->mask, g->mask_dtype, place_of(g, row), key),
              1, count);
}

static inline void write_row(const attention_group *g, size_t row, const lane *from, size_t count) {
    lane *to = row_at(&g->out, g->dtype, place_of(g, row), 0).data;
    if (g->dtype != LANE_DTYPE) {
        cast_slots[g->dtype].from_carrier(&(map_run){.out = to, .in = {from}, .count = count});
    } else if (count < LANES) {
        store_first(to, load(from), count);
    } else {
        for (size_t i = 0; i + LANES < count; i += LANES) store(to + i, load(from + i));
        store(to + count - LANES, load(from + count - LANES));
    }
}

INLINE size_t clamped_to(int64_t key, index_range keys) {
    return key < (int64_t)keys.first ? keys.first : smaller((size_t)key, keys.end);
}

/* Those of `keys` that a row sees by its position. Both ends rise with the row. */
INLINE index_range keys_seen(const attention_group *g, size_t row, index_range keys) {
    const int64_t end = (int64_t)place_of(g, row).query + g->reach;
    return (index_range){clamped_to(end - g->window, keys), clamped_to(end, keys)};
}

INLINE index_range keys_seen_by(const attention_group *g, index_range rows, index_range keys) {
    return (index_range){keys_seen(g, rows.first, keys).first,
                         keys_seen(g, rows.end - 1, keys).end};
}

INLINE size_t blocks_in(size_t keys) { return (keys + KEY_BLOCK - 1) / KEY_BLOCK; }

INLINE index_range key_block(index_range keys, size_t block) {
    const size_t first = keys.first + block * KEY_BLOCK;
    return (index_range){first, smaller(keys.end, first + KEY_BLOCK)};
}

/* Replaces whole vectors of scores by cap tanh(score / cap), or by NaN if they are not finite.
 * `slopes` is NULL, or receives the derivatives. */
static inline void cap_scores(lane *scores, lane *slopes, size_t count, lane cap) {
    enum { CHUNK = 512 };
    _Alignas(VECTOR_BYTES) lane ratios[CHUNK];
    const hyperbolic_kernels *kernels = &hyperbolic_slots[LANE_DTYPE];
    const lane one = 1, inverse = 1 / cap;
    for (size_t first = 0; first < count; first += CHUNK) {
        const size_t size = smaller(CHUNK, count - first);
        lane *s = scores + first;
        for (size_t i = 0; i < size; i += LANES) store(ratios + i, load(s + i) * inverse);
        if (slopes)
            kernels->tanh_backward(&(map_run){
                .out = slopes + first, .in = {&one, ratios}, .count = size, .scalars = 1});
        kernels->tanh(&(map_run){.out = ratios, .in = {ratios}, .count = size});
        for (size_t i = 0; i < size; i += LANES)
            store(s + i, vfma(load(ratios + i), splat(cap), (vec)non_finite_bits(load(s + i))));
    }
}

/* Divides a row's weighted sum, which has zeros up to a whole vector, by its total weight. That is
 * 0 if the row sees no key, and NaN if it is doubtful. */
static inline void finish_row(const attention_task *t, size_t row, lane *sums, lane total) {
    const lane factor = total == 0 ? 0 : 1 / total;
    ivec doubt = {0};
    for (size_t i = 0; i < t->group->width; i += LANES) {
        store(sums + i, load(sums + i) * factor);
        doubt |= non_finite_bits(load(sums + i));
    }
    if (RARELY(any(doubt != 0)))
        attention_slots[LANE_DTYPE].careful_forward(t, row);
    else
        write_row(t->group, row, sums, t->group->width);
}

/* Finishes a row, or leaves its partial result for the merge. */
INLINE void deliver_row(const attention_task *t, size_t row, lane *sums, lane peak, lane total) {
    const size_t width = t->group->width;
    if (!t->partials) {
        finish_row(t, row, sums, total);
        return;
    }
    lane *partial = (lane *)t->partials + (row - t->rows.first) * partial_elements(width);
    memcpy(partial, sums, whole_vectors(width) * sizeof(lane));
    partial[padded_row(width)] = peak;
    partial[padded_row(width) + 1] = total;
}

#endif
