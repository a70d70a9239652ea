/* Attention for a few queries, as in decoding from a cache. It is bound by memory, so keys and
 * values are read once, where they lie, and halves are widened in registers. Vectors run along
 * their rows. A row that does not end on a whole vector takes its last LANES elements instead. */
#include "kernels/attention/rows.h"
#include "kernels/loops/ahead.h"
#include "kernels/loops/fold.h"
#include "kernels/reduce/extreme.h"
#include "kernels/tuning.h"

enum { ROW_SET = 4, PAGES_AT_ONCE = 4 };

typedef struct {
    const attention_group *group;
    index_range rows, keys;
    size_t count, blocks, pitch; /* count: of rows */
    /* [count][pitch], with that last vector in the place of the partial one */
    lane *queries, *sums, *block_sums;
    lane *scores;        /* [blocks][count][KEY_BLOCK] */
    index_range *pieces; /* of each block: the keys that any row sees, from a multiple of LANES */
    lane peak[FEW_QUERIES], total[FEW_QUERIES];
    bool is_doubtful[FEW_QUERIES];
} few_rows;

static size_t lay_out(few_rows *f, void *scratch, const attention_group *g, size_t rows,
                      size_t keys) {
    arena a = open_arena(g, scratch);
    f->group = g;
    f->count = rows;
    f->blocks = blocks_in(keys);
    f->pitch = pitch_of(g);
    f->queries = take(&a, rows * f->pitch, sizeof(lane));
    f->sums = take(&a, rows * f->pitch, sizeof(lane));
    f->block_sums = take(&a, rows * f->pitch, sizeof(lane));
    f->pieces = take(&a, f->blocks, sizeof(index_range));
    f->scores = take(&a, f->blocks * rows * KEY_BLOCK, sizeof(lane));
    return a.used;
}

static size_t scratch_bytes(const attention_group *g, size_t rows, size_t keys) {
    few_rows f;
    return lay_out(&f, NULL, g, rows, keys);
}

/* The keys or the values, from the first of a block. */
typedef struct {
    const char *data;
    ptrdiff_t stride; /* in bytes */
    size_t columns;
    size_t remaining; /* rows to the end of the task */
    bool has_gaps, is_long;
} stream;

INLINE stream stream_of(const few_rows *f, matrix m, size_t columns, size_t block) {
    const size_t first = key_block(f->keys, block).first, size = stored_size(f->group->dtype);
    return (stream){.data = rows_from(m, f->group->dtype, first).data,
                    .stride = m.row_stride * (ptrdiff_t)size,
                    .columns = columns,
                    .remaining = f->keys.end - first,
                    .has_gaps = m.row_stride != (ptrdiff_t)columns,
                    .is_long = f->group->key_count * columns * size >= tuned_attention_far_bytes};
}

INLINE const char *key_at(const stream *s, size_t key) {
    return s->data + (ptrdiff_t)key * s->stride;
}

/* The processor does not foresee rows that lie far apart, and reads a long run one page at a time.
 */
INLINE void prefetch_keys(const stream *s, tn_dtype dtype, size_t key, size_t count) {
    if (key + tuned_attention_keys_ahead + count > s->remaining) return;
    const size_t last = s->columns * stored_size(dtype) - 1;
    if (!s->has_gaps) {
        for (size_t at = 0; s->is_long && at < count * (last + 1); at += PAGES_AT_ONCE * LINE_BYTES)
            prefetch_across_pages((const void *)(key_at(s, key) + at), PAGES_AT_ONCE);
        return;
    }
    for (size_t at = 0; at < last + LINE_BYTES; at += LINE_BYTES) {
        UNROLLED for (size_t j = 0; j < count; j++)
            __builtin_prefetch(key_at(s, key + tuned_attention_keys_ahead + j) + smaller(at, last));
    }
}

/* parts[row][j] = products whose lanes add up to <queries[row], keys[j]>. */
INLINE void multiply_keys(tn_dtype dtype, size_t rows, size_t count, const lane *queries,
                          size_t pitch, const char *const *keys, size_t depth, vec *parts) {
    vec sums[ROW_SET][4];
    UNROLLED for (size_t j = 0; j < count; j++) {
        const vec key = load_element(dtype, keys[j], depth - LANES);
        UNROLLED for (size_t i = 0; i < rows; i++) sums[i][j] =
            key * load(queries + i * pitch + whole_vectors(depth) - LANES);
    }
    for (size_t column = 0; column + LANES < depth; column += LANES) {
        UNROLLED for (size_t j = 0; j < count; j++) {
            const vec key = load_element(dtype, keys[j], column);
            UNROLLED for (size_t i = 0; i < rows; i++) sums[i][j] =
                vfma(key, load(queries + i * pitch + column), sums[i][j]);
        }
    }
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < count; j++) parts[i * LANES + j] = sums[i][j];
    }
}

/* Lanes past the piece repeat its last key. */
INLINE void score_rows(tn_dtype dtype, size_t rows, const few_rows *f, size_t block, size_t row) {
    const size_t count = smaller(LANES, rows > 2 ? 2 : 4), pitch = f->pitch;
    const stream s = stream_of(f, f->group->keys, f->group->depth, block);
    const index_range piece = f->pieces[block];
    const lane *queries = f->queries + row * pitch;
    lane *scores = f->scores + (block * f->count + row) * KEY_BLOCK;
    for (size_t first = piece.first; first < piece.end; first += LANES) {
        vec parts[ROW_SET * LANES];
        for (size_t at = 0; at < LANES; at += count) {
            const char *keys[4];
            UNROLLED for (size_t j = 0; j < count; j++) keys[j] =
                key_at(&s, smaller(first + at + j, piece.end - 1));
            if (!row) prefetch_keys(&s, dtype, first + at, count);
            multiply_keys(dtype, rows, count, queries, pitch, keys, s.columns, parts + at);
        }
        for (size_t i = 0; i < rows; i++)
            store(scores + i * KEY_BLOCK + first, combine_each(parts + i * LANES, plus));
    }
}

/* sums[row] += the sum of weights[row][j] values[key + j], in the order of the keys. */
INLINE void add_values(tn_dtype dtype, size_t rows, size_t count, const lane *weights,
                       const stream *s, size_t key, lane *sums, size_t pitch) {
    vec factors[ROW_SET][8];
    const char *values[8];
    UNROLLED for (size_t j = 0; j < count; j++) {
        values[j] = key_at(s, key + j);
        UNROLLED for (size_t i = 0; i < rows; i++) factors[i][j] =
            splat(weights[i * KEY_BLOCK + key + j]);
    }
    for (size_t at = 0; at < s->columns; at += LANES) {
        vec v[8];
        UNROLLED for (size_t j = 0; j < count; j++) v[j] =
            load_element(dtype, values[j], smaller(at, s->columns - LANES));
        UNROLLED for (size_t i = 0; i < rows; i++) {
            vec sum = load(sums + i * pitch + at);
            UNROLLED for (size_t j = 0; j < count; j++) sum = vfma(factors[i][j], v[j], sum);
            store(sums + i * pitch + at, sum);
        }
    }
}

INLINE void mix_rows(tn_dtype dtype, size_t rows, const few_rows *f, size_t block, size_t row) {
    const size_t count = rows == 1 ? 8 : rows == 2 ? 4 : rows == 3 ? 3 : 2, pitch = f->pitch;
    const stream s = stream_of(f, f->group->values, f->group->width, block);
    const index_range piece = f->pieces[block];
    const lane *weights = f->scores + (block * f->count + row) * KEY_BLOCK;
    lane *sums = f->block_sums + row * pitch;
    size_t key = piece.first;
    for (; key + count <= piece.end; key += count) {
        if (!row) prefetch_keys(&s, dtype, key, count);
        add_values(dtype, rows, count, weights, &s, key, sums, pitch);
    }
    for (; key < piece.end; key++) add_values(dtype, rows, 1, weights, &s, key, sums, pitch);
}

/* The same bits, but a value without weight is not read, so that a hidden NaN stays hidden. */
static void mix_guarded(const few_rows *f, size_t block) {
    const stream s = stream_of(f, f->group->values, f->group->width, block);
    for (size_t row = 0; row < f->count; row++) {
        const lane *weights = f->scores + (block * f->count + row) * KEY_BLOCK;
        for (size_t key = f->pieces[block].first; key < f->pieces[block].end; key++)
            if (weights[key] != 0)
                add_values(f->group->dtype, 1, 1, weights, &s, key, f->block_sums + row * f->pitch,
                           f->pitch);
    }
}

typedef void rows_fn(tn_dtype dtype, size_t rows, const few_rows *f, size_t block, size_t row);

INLINE void for_row_sets(rows_fn *function, tn_dtype dtype, const few_rows *f, size_t block) {
    for (size_t row = 0; row < f->count; row += ROW_SET) {
        switch (f->count - row) {
        case 1: function(dtype, 1, f, block, row); break;
        case 2: function(dtype, 2, f, block, row); break;
        case 3: function(dtype, 3, f, block, row); break;
        default: function(dtype, ROW_SET, f, block, row);
        }
    }
}

/* Calls `function` with a constant dtype and count of rows. */
INLINE void specialized(rows_fn *function, const few_rows *f, size_t block) {
    if (LANE_BITS == 64 || f->group->dtype == LANE_DTYPE)
        for_row_sets(function, LANE_DTYPE, f, block);
    else if (f->group->dtype == TN_F16)
        for_row_sets(function, TN_F16, f, block);
    else
        for_row_sets(function, TN_BF16, f, block);
}

static __attribute__((noinline)) void score_piece(const few_rows *f, size_t block) {
    specialized(score_rows, f, block);
}
static __attribute__((noinline)) void mix_piece(const few_rows *f, size_t block) {
    specialized(mix_rows, f, block);
}

/* Fills terms[row][key] with what the mask and the rows' positions add to the scores. Returns the
 * keys to compute. */
static index_range stage_terms(const few_rows *f, size_t block, lane *terms) {
    const attention_group *g = f->group;
    const index_range keys = key_block(f->keys, block);
    index_range piece = {KEY_BLOCK, 0};
    for (size_t row = 0; row < f->count; row++, terms += KEY_BLOCK) {
        const index_range seen = keys_seen(g, f->rows.first + row, keys);
        const signed_lane first = (signed_lane)(seen.first - keys.first);
        const signed_lane end = (signed_lane)(seen.end - keys.first);
        if (g->mask.data) read_mask(g, terms, f->rows.first + row, keys.first, length_of(keys));
        for (size_t at = 0; at < length_of(keys); at += LANES) {
            const ivec key = lane_indices() + (signed_lane)at;
            const vec term = choose((key >= first) & (key < end),
                                    g->mask.data ? load(terms + at) : splat(0), splat(-INFINITY));
            store(terms + at, term);
            if (any((mask)(term != -INFINITY)))
                piece = (index_range){smaller(piece.first, at), larger(piece.end, at + LANES)};
        }
    }
    piece.end = smaller(piece.end, length_of(keys));
    return piece;
}

static void score_key_block(few_rows *f, size_t block) {
    _Alignas(VECTOR_BYTES) lane terms[FEW_QUERIES * KEY_BLOCK];
    const index_range piece = f->pieces[block] = stage_terms(f, block, terms);
    if (!length_of(piece)) return;
    score_piece(f, block);
    for (size_t row = 0; row < f->count; row++) {
        lane *scores = f->scores + (block * f->count + row) * KEY_BLOCK;
        if (f->group->soft_cap > 0)
            cap_scores(scores + piece.first, NULL, whole_vectors(length_of(piece)),
                       (lane)f->group->soft_cap);
        vec peak = splat(f->peak[row]);
        ivec doubt = {0};
        for (size_t at = piece.first; at < piece.end; at += LANES) {
            const vec term = load(terms + row * KEY_BLOCK + at), sum = load(scores + at) + term;
            const mask seen = (mask)(term != -INFINITY);
            doubt |= seen & non_finite_bits(sum);
            store(scores + at, choose(seen, sum, term));
            peak = greater(load(scores + at), peak);
        }
        f->peak[row] = fold_lanes(peak, max_or_any);
        f->is_doubtful[row] |= any(doubt != 0);
    }
}

/* Replaces the scores by exp(score - peak). */
static void find_weights(few_rows *f) {
    for (size_t row = 0; row < f->count; row++) {
        const lane peak = f->peak[row];
        vec total = {0};
        for (size_t block = 0; block < f->blocks; block++) {
            lane *scores = f->scores + (block * f->count + row) * KEY_BLOCK;
            vec sum = {0};
            for (size_t at = f->pieces[block].first; at < f->pieces[block].end; at += LANES) {
                const vec weight = exp_of_negative(load(scores + at) - peak);
                store(scores + at, weight);
                sum += weight;
            }
            total += sum;
        }
        f->total[row] = f->is_doubtful[row] ? NAN : sum_lanes(total);
    }
}

/* Sums each block apart, which keeps long sums accurate. Returns whether all are finite. */
static bool mix_values(const few_rows *f, bool guarded) {
    const size_t lanes = f->count * f->pitch;
    ivec doubt = {0};
    memset(f->sums, 0, lanes * sizeof(lane));
    memset(f->block_sums, 0, lanes * sizeof(lane));
    for (size_t block = 0; block < f->blocks; block++) {
        if (!length_of(f->pieces[block])) continue;
        (guarded ? mix_guarded : mix_piece)(f, block);
        for (size_t i = 0; i < lanes; i += LANES) {
            doubt |= non_finite_bits(load(f->block_sums + i));
            store(f->sums + i, load(f->sums + i) + load(f->block_sums + i));
            store(f->block_sums + i, splat(0));
        }
    }
    return !any(doubt != 0);
}

/* The lanes that the last vector repeats are zeros. */
static void stage_query(const few_rows *f, size_t row) {
    const attention_group *g = f->group;
    const size_t last = whole_vectors(g->depth) - LANES;
    lane *query = f->queries + row * f->pitch;
    read_row(g, query, &g->queries, f->rows.first + row, g->depth);
    const vec tail = load(query + g->depth - LANES);
    store(query + last, zero_unless(~first_lanes(last + LANES - g->depth), tail));
    for (size_t i = 0; i <= last; i += LANES) store(query + i, load(query + i) * (lane)g->scale);
}

static void few_queries(const attention_task *t) {
    const attention_group *g = t->group;
    few_rows f = {.rows = t->rows, .keys = keys_seen_by(g, t->rows, t->keys)};
    lay_out(&f, t->scratch, g, length_of(f.rows), length_of(f.keys));
    for (size_t row = 0; row < f.count; row++) {
        stage_query(&f, row);
        f.peak[row] = -LANE_LARGEST; /* finite, for a row that sees nothing */
    }
    for (size_t block = 0; block < f.blocks; block++) score_key_block(&f, block);
    find_weights(&f);
    if (RARELY(!mix_values(&f, false))) mix_values(&f, true);
    for (size_t row = 0; row < f.count; row++) {
        lane *sums = f.sums + row * f.pitch, *last = sums + whole_vectors(g->width) - LANES;
        const vec tail = load(last);
        store(last, splat(0));
        store(sums + g->width - LANES, tail);
        deliver_row(t, f.rows.first + row, sums, f.peak[row], f.total[row]);
    }
}

PROVIDE_KERNELS(dtype) {
    attention_slots[dtype].few_queries = (attention_kernel){few_queries, scratch_bytes};
}
