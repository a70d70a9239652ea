/* Attention for a few queries, as in decoding from a cache. It is bound by memory, so keys and
 * values are read once and in place, and halves are widened in registers. Vectors run along their
 * rows. A row that does not end on a whole vector takes its last LANES elements instead.
 *
 * Where every query sees every key, the order of the keys does not matter. They are then read as
 * STREAMS interleaved streams, which memory serves faster than one. Likewise, tasks whose keys lie
 * side by side in memory are joined, and take turns every TURN_KEYS keys. */
#include "kernels/attention/rows.h"
#include "kernels/loops/fold.h"
#include "kernels/reduce/extreme.h"
#include "kernels/tuning.h"

enum { ROW_SET = 4, STREAMS = 4, TURN_KEYS = 16 };

/* A task's keys or values. Key i is i / STREAMS steps on from one of the starts. */
typedef struct {
    const char *starts[STREAMS];
    ptrdiff_t step; /* in bytes */
    size_t columns;
    bool prefetches;
} stream;

typedef struct {
    const attention_group *group;
    index_range rows, keys;
    size_t count, blocks, pitch; /* count: of rows */
    /* [count][pitch], with that last vector in the place of the partial one */
    lane *queries, *sums, *block_sums;
    lane *scores;        /* [blocks][count][KEY_BLOCK] */
    lane *terms;         /* [count][KEY_BLOCK], of one block */
    index_range *pieces; /* of each block: the keys that any row sees, from a multiple of LANES */
    stream key_rows, value_rows;
    lane peak[FEW_QUERIES], total[FEW_QUERIES];
    /* A row is doubtful if it sees a score that is not finite. With `sees_all`, no key is hidden.
     */
    bool is_doubtful[FEW_QUERIES], sees_all, is_joined;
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
    f->terms = take(&a, rows * KEY_BLOCK, sizeof(lane));
    f->pieces = take(&a, f->blocks, sizeof(index_range));
    f->scores = take(&a, f->blocks * rows * KEY_BLOCK, sizeof(lane));
    return a.used;
}

static size_t scratch_bytes(const attention_group *g, size_t rows, size_t keys) {
    few_rows f;
    return lay_out(&f, NULL, g, rows, keys);
}

static stream open_stream(const few_rows *f, matrix m, size_t columns) {
    const tn_dtype dtype = f->group->dtype;
    const size_t count = length_of(f->keys);
    stream s = {.step =
                    m.row_stride * (ptrdiff_t)(stored_size(dtype) * (f->sees_all ? 1 : STREAMS)),
                .columns = columns,
                .prefetches =
                    m.row_stride != (ptrdiff_t)columns && (f->group->exceeds_l2 || !f->is_joined)};
    for (size_t i = 0; i < smaller(STREAMS, count); i++) {
        const size_t first = f->sees_all ? i * (count / STREAMS) + smaller(i, count % STREAMS) : i;
        s.starts[i] = rows_from(m, dtype, f->keys.first + first).data;
    }
    return s;
}

INLINE const char *key_at(const stream *s, size_t key) {
    return s->starts[key % STREAMS] + (ptrdiff_t)(key / STREAMS) * s->step;
}

/* key_at(s, key + later), where `key` is a multiple of `count`, a constant. */
INLINE const char *key_after(const stream *s, size_t key, size_t count, size_t later) {
    if (count % STREAMS != 0 || LANES % STREAMS != 0) return key_at(s, key + later);
    return s->starts[later % STREAMS] + (ptrdiff_t)(key / STREAMS + later / STREAMS) * s->step;
}

/* The hardware prefetcher does not follow strided rows. They need no help only if joined tasks read
 * the rows in between, and all of them are cached. */
INLINE void prefetch_keys(const few_rows *f, const stream *s, tn_dtype dtype, size_t key,
                          size_t count) {
    const size_t ahead = tuned_attention_keys_ahead / STREAMS * STREAMS;
    if (!s->prefetches || key + ahead + count > length_of(f->keys)) return;
    const size_t last = s->columns * stored_size(dtype) - 1;
    for (size_t at = 0; at < last + LINE_BYTES; at += LINE_BYTES) {
        UNROLLED for (size_t j = 0; j < count; j++)
            __builtin_prefetch(key_after(s, key + ahead, count, j) + smaller(at, last));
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
INLINE void score_rows(tn_dtype dtype, size_t rows, const few_rows *f, size_t block,
                       index_range piece, size_t row) {
    const size_t count = smaller(LANES, rows > 2 ? 2 : 4), pitch = f->pitch;
    const stream s = f->key_rows;
    const size_t done = block * KEY_BLOCK;
    const lane *queries = f->queries + row * pitch;
    lane *scores = f->scores + (block * f->count + row) * KEY_BLOCK;
    for (size_t first = piece.first; first < piece.end; first += LANES) {
        vec parts[ROW_SET * LANES];
        for (size_t at = 0; at < LANES; at += count) {
            const char *keys[4];
            if (first + at + count <= piece.end) {
                UNROLLED for (size_t j = 0; j < count; j++) keys[j] =
                    key_after(&s, done + first + at, count, j);
                if (!row) prefetch_keys(f, &s, dtype, done + first + at, count);
            } else {
                UNROLLED for (size_t j = 0; j < count; j++) keys[j] =
                    key_at(&s, done + smaller(first + at + j, piece.end - 1));
            }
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
        values[j] = key_after(s, key, count, j);
        UNROLLED for (size_t i = 0; i < rows; i++) factors[i][j] =
            splat(weights[i * KEY_BLOCK + j]);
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

INLINE void mix_rows(tn_dtype dtype, size_t rows, const few_rows *f, size_t block,
                     index_range piece, size_t row) {
    const size_t count = rows == 1 ? 8 : rows == 2 ? 4 : rows == 3 ? 3 : 2, pitch = f->pitch;
    const stream s = f->value_rows;
    const size_t done = block * KEY_BLOCK;
    const lane *weights = f->scores + (block * f->count + row) * KEY_BLOCK;
    lane *sums = f->block_sums + row * pitch;
    size_t key = piece.first;
    for (; key + count <= piece.end; key += count) {
        if (!row) prefetch_keys(f, &s, dtype, done + key, count);
        add_values(dtype, rows, count, weights + key, &s, done + key, sums, pitch);
    }
    for (; key < piece.end; key++)
        add_values(dtype, rows, 1, weights + key, &s, done + key, sums, pitch);
}

/* The same bits, but a value without weight is not read, so that a hidden NaN stays hidden. */
static void mix_guarded(const few_rows *f, size_t block, index_range piece) {
    const stream s = f->value_rows;
    const size_t done = block * KEY_BLOCK;
    for (size_t row = 0; row < f->count; row++) {
        const lane *weights = f->scores + (block * f->count + row) * KEY_BLOCK;
        for (size_t key = piece.first; key < piece.end; key++)
            if (weights[key] != 0)
                add_values(f->group->dtype, 1, 1, weights + key, &s, done + key,
                           f->block_sums + row * f->pitch, f->pitch);
    }
}

typedef void rows_fn(tn_dtype dtype, size_t rows, const few_rows *f, size_t block,
                     index_range piece, size_t row);

INLINE void for_row_sets(rows_fn *function, tn_dtype dtype, const few_rows *f, size_t block,
                         index_range piece) {
    for (size_t row = 0; row < f->count; row += ROW_SET) {
        switch (f->count - row) {
        case 1: function(dtype, 1, f, block, piece, row); break;
        case 2: function(dtype, 2, f, block, piece, row); break;
        case 3: function(dtype, 3, f, block, piece, row); break;
        default: function(dtype, ROW_SET, f, block, piece, row);
        }
    }
}

/* Calls `function` with a constant dtype and count of rows. */
INLINE void specialized(rows_fn *function, const few_rows *f, size_t block, index_range piece) {
    if (LANE_BITS == 64 || f->group->dtype == LANE_DTYPE)
        for_row_sets(function, LANE_DTYPE, f, block, piece);
    else if (f->group->dtype == TN_F16)
        for_row_sets(function, TN_F16, f, block, piece);
    else
        for_row_sets(function, TN_BF16, f, block, piece);
}

static __attribute__((noinline)) void score_piece(const few_rows *f, size_t block,
                                                  index_range piece) {
    specialized(score_rows, f, block, piece);
}
static __attribute__((noinline)) void mix_piece(const few_rows *f, size_t block,
                                                index_range piece) {
    specialized(mix_rows, f, block, piece);
}

/* Fills terms[row][key] with what the mask and the rows' positions add to the scores. Returns the
 * keys to compute. */
static index_range stage_terms(const few_rows *f, size_t block) {
    const attention_group *g = f->group;
    const index_range keys = key_block(f->keys, block);
    if (f->sees_all) return (index_range){0, length_of(keys)};
    lane *terms = f->terms;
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

typedef void piece_fn(const few_rows *f, size_t block, index_range piece);

/* Runs `function` on a block of keys for `count` joined tasks, TURN_KEYS keys of each in turn. */
static void take_turns(piece_fn *function, const few_rows *all, size_t count, size_t block) {
    const size_t turn = count > 1 ? TURN_KEYS : KEY_BLOCK;
    for (size_t first = 0; first < KEY_BLOCK; first += turn) {
        for (const few_rows *f = all; f < all + count; f++) {
            const index_range piece = {larger(f->pieces[block].first, first),
                                       smaller(f->pieces[block].end, first + turn)};
            if (length_of(piece)) function(f, block, piece);
        }
    }
}

/* Adds the terms, and notes the peaks and any score that is not finite. */
static void survey_block(few_rows *f, size_t block) {
    const index_range piece = f->pieces[block];
    if (!length_of(piece)) return;
    for (size_t row = 0; row < f->count; row++) {
        lane *scores = f->scores + (block * f->count + row) * KEY_BLOCK;
        if (f->group->soft_cap > 0)
            cap_scores(scores + piece.first, NULL, whole_vectors(length_of(piece)),
                       (lane)f->group->soft_cap);
        vec peak = splat(f->peak[row]);
        ivec doubt = {0};
        for (size_t at = piece.first; at < piece.end; at += LANES) {
            const vec term = f->sees_all ? zero_unless(~first_lanes(smaller(LANES, piece.end - at)),
                                                       splat(-INFINITY))
                                         : load(f->terms + row * KEY_BLOCK + at);
            const vec sum = load(scores + at) + term;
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
static bool mix_values(const few_rows *all, size_t count, bool guarded) {
    const size_t lanes = all->count * all->pitch;
    ivec doubt = {0};
    for (const few_rows *f = all; f < all + count; f++) {
        memset(f->sums, 0, lanes * sizeof(lane));
        memset(f->block_sums, 0, lanes * sizeof(lane));
    }
    for (size_t block = 0; block < all->blocks; block++) {
        take_turns(guarded ? mix_guarded : mix_piece, all, count, block);
        for (const few_rows *f = all; f < all + count; f++) {
            lane *sums = f->sums, *block_sums = f->block_sums;
            for (size_t i = 0; i < lanes; i += LANES) {
                doubt |= non_finite_bits(load(block_sums + i));
                store(sums + i, load(sums + i) + load(block_sums + i));
                store(block_sums + i, splat(0));
            }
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

static void start_rows(few_rows *f, const attention_task *t, bool is_joined) {
    const attention_group *g = t->group;
    const index_range top = keys_seen(g, t->rows.first, t->keys);
    const index_range bottom = keys_seen(g, t->rows.end - 1, t->keys);
    *f =
        (few_rows){.rows = t->rows,
                   .is_joined = is_joined,
                   .keys = {top.first, bottom.end},
                   .sees_all = !g->mask.data && top.first == bottom.first && top.end == bottom.end};
    lay_out(f, t->scratch, g, length_of(f->rows), length_of(f->keys));
    f->key_rows = open_stream(f, g->keys, g->depth);
    f->value_rows = open_stream(f, g->values, g->width);
    for (size_t row = 0; row < f->count; row++) {
        stage_query(f, row);
        f->peak[row] = -LANE_LARGEST; /* finite, for a row that sees nothing */
    }
}

static void finish_rows(const few_rows *f, const attention_task *t) {
    const size_t width = f->group->width;
    for (size_t row = 0; row < f->count; row++) {
        lane *sums = f->sums + row * f->pitch, *last = sums + whole_vectors(width) - LANES;
        const vec tail = load(last);
        store(last, splat(0));
        store(sums + width - LANES, tail);
        deliver_row(t, f->rows.first + row, sums, f->peak[row], f->total[row]);
    }
}

static void few_queries(const attention_task *tasks) {
    const size_t count = 1 + tasks->followers;
    few_rows all[MOST_TASKS_TOGETHER];
    start_rows(all, tasks, count > 1);
    for (size_t i = 1; i < count; i++) start_rows(&all[i], &tasks[i], true);
    for (size_t block = 0; block < all->blocks; block++) {
        for (size_t i = 0; i < count; i++) all[i].pieces[block] = stage_terms(&all[i], block);
        take_turns(score_piece, all, count, block);
        for (size_t i = 0; i < count; i++) survey_block(&all[i], block);
    }
    for (size_t i = 0; i < count; i++) find_weights(&all[i]);
    if (RARELY(!mix_values(all, count, false))) mix_values(all, count, true);
    for (size_t i = 0; i < count; i++) finish_rows(&all[i], &tasks[i]);
}

PROVIDE_KERNELS(dtype) {
    attention_slots[dtype].few_queries = (attention_kernel){few_queries, scratch_bytes};
}
