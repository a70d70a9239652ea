/* The scores of a block of queries. They have a row for each key and a lane for each query, so the
 * softmax runs down the lanes, and only the few queries are ever transposed. The queries go in
 * strips as wide as the microkernel. A *piece* is one strip against one block of keys, cut down to
 * the keys that any of its queries sees. */
#ifndef KERNELS_ATTENTION_SCORES_H
#define KERNELS_ATTENTION_SCORES_H

#include "kernels/attention/microkernel.h"
#include "kernels/attention/rows.h"
#include "kernels/simd/transpose.h"

enum {
    STRIP = TILE_VECTORS * LANES,
    PIECE = KEY_BLOCK * STRIP,
    BLOCK_VECTORS = QUERY_BLOCK / LANES
};

typedef struct {
    const attention_group *group;
    index_range rows, keys; /* the keys that those rows may see */
    size_t vectors, strips, blocks, pitch;
    lane *queries;        /* [strips][pitch][STRIP], scaled */
    lane *scores;         /* [blocks][strips][KEY_BLOCK][STRIP] */
    lane *slopes;         /* likewise, of the soft cap; or NULL */
    const lane *key_rows; /* the keys or values of a block: staged, or where they lie */
    size_t key_pitch;
    lane *staged;        /* [KEY_BLOCK][pitch] */
    index_range *pieces; /* [blocks][strips], in keys from the start of the block */
    vec peak[BLOCK_VECTORS];
    ivec doubt[BLOCK_VECTORS];
    lookahead *ahead;
    ivec unclean; /* a score is not finite, be it hidden or not */
} score_block;

INLINE void lay_out_scores(score_block *b, arena *a, const attention_group *g, size_t rows,
                           size_t keys) {
    b->group = g;
    b->vectors = whole_vectors(rows) / LANES;
    b->strips = (rows + STRIP - 1) / STRIP;
    b->blocks = blocks_in(keys);
    b->pitch = pitch_of(g);
    b->queries = take(a, b->strips * b->pitch * STRIP, sizeof(lane));
    b->staged = take(a, KEY_BLOCK * b->pitch, sizeof(lane));
    b->pieces = take(a, b->blocks * b->strips, sizeof(index_range));
    b->scores = take(a, b->blocks * b->strips * PIECE, sizeof(lane));
    b->slopes = NULL;
}

INLINE size_t vectors_in_strip(const score_block *b, size_t strip) {
    return smaller(TILE_VECTORS, b->vectors - strip * TILE_VECTORS);
}

/* The rows in vector `v` of the block. */
INLINE index_range rows_in_vector(const score_block *b, size_t v) {
    const size_t first = b->rows.first + v * LANES;
    return (index_range){first, smaller(b->rows.end, first + LANES)};
}

/* Where vector `v` starts in an array that is laid out as the queries are. */
INLINE size_t column_offset(const score_block *b, size_t v) {
    return v / TILE_VECTORS * b->pitch * STRIP + v % TILE_VECTORS * LANES;
}

/* LANES rows become lanes of vectors that are STRIP apart. */
INLINE void rows_to_lanes(lane *to, const lane *rows, size_t pitch, size_t columns, lane factor) {
    for (size_t column = 0; column < columns; column += LANES) {
        vec square[LANES];
        UNROLLED for (size_t i = 0; i < LANES; i++) square[i] =
            load(rows + i * pitch + column) * factor;
        transpose(square);
        UNROLLED for (size_t i = 0; i < LANES; i++) store(to + (column + i) * STRIP, square[i]);
    }
}

INLINE void lanes_to_rows(lane *rows, size_t pitch, const lane *from, size_t columns) {
    for (size_t column = 0; column < columns; column += LANES) {
        vec square[LANES];
        UNROLLED for (size_t i = 0; i < LANES; i++) square[i] = load(from + (column + i) * STRIP);
        transpose(square);
        UNROLLED for (size_t i = 0; i < LANES; i++) store(rows + i * pitch + column, square[i]);
    }
}

/* Writes vector `v` of an array that is laid out as the queries are. */
INLINE void write_vector(const score_block *b, size_t v, const lane *strips, size_t columns) {
    const attention_group *g = b->group;
    const index_range own = rows_in_vector(b, v);
    const lane *from = strips + column_offset(b, v);
    if (g->dtype == LANE_DTYPE && g->heads == 1 && length_of(own) == LANES && columns >= LANES) {
        lane *out = row_at(&g->out, LANE_DTYPE, place_of(g, own.first), 0).data;
        const size_t last = columns - LANES;
        lanes_to_rows(out, columns, from, last);
        lanes_to_rows(out + last, columns, from + last * STRIP, LANES);
        return;
    }
    lanes_to_rows(b->staged, b->pitch, from, columns);
    for (size_t i = 0; i < length_of(own); i++)
        write_row(g, own.first + i, b->staged + i * b->pitch, columns);
}

/* Stages the rows of vector `v` in `rows`, with zeros past the last, and transposes them. */
static void stage_vector(const score_block *b, size_t v, const head_stack *from, size_t columns,
                         lane factor, lane *rows, lane *strips) {
    const attention_group *g = b->group;
    const index_range own = rows_in_vector(b, v);
    if (g->heads == 1) {
        matrix first = row_at(from, g->dtype, place_of(g, own.first), 0);
        first.row_stride = from->row_stride;
        read_rows(g->dtype, rows, b->pitch, first, length_of(own), columns);
    } else {
        for (size_t i = 0; i < length_of(own); i++)
            read_row(g, rows + i * b->pitch, from, own.first + i, columns);
    }
    for (size_t i = length_of(own); i < LANES; i++)
        memset(rows + i * b->pitch, 0, whole_vectors(columns) * sizeof(lane));
    rows_to_lanes(strips + column_offset(b, v), rows, b->pitch, columns, factor);
}

INLINE void start_scores(score_block *b, index_range rows, index_range keys) {
    b->rows = rows;
    b->keys = keys;
    b->unclean = (ivec){0};
    for (size_t v = 0; v < b->vectors; v++) {
        b->peak[v] = splat(-LANE_LARGEST); /* finite, for a row that sees nothing */
        b->doubt[v] = (ivec){0};
    }
}

/* About how many microkernel tiles the product for the scores and the product with the values have
 * together, if no key is hidden. */
INLINE size_t count_tiles(const score_block *b) {
    return b->strips * (length_of(b->keys) + b->blocks * b->group->depth) / TILE_ROWS;
}

INLINE index_range piece_at(const score_block *b, size_t block, size_t strip) {
    return b->pieces[block * b->strips + strip];
}

/* Of the piece's first key. */
INLINE size_t piece_offset(const score_block *b, size_t block, size_t strip) {
    return (block * b->strips + strip) * PIECE + piece_at(b, block, strip).first * STRIP;
}

/* The keys of a block from the first of any piece to the last. */
INLINE index_range live_keys(const score_block *b, size_t block) {
    index_range live = {KEY_BLOCK, 0};
    for (size_t strip = 0; strip < b->strips; strip++) {
        const index_range piece = piece_at(b, block, strip);
        if (length_of(piece))
            live = (index_range){smaller(live.first, piece.first), larger(live.end, piece.end)};
    }
    return live;
}

/* Rows that lie close together are used in place, unless their stride keeps them to a few sets of
 * the cache. */
INLINE void stage_keys(score_block *b, size_t block, index_range part, matrix from,
                       size_t columns) {
    if (!length_of(part)) return;
    const tn_dtype dtype = b->group->dtype;
    from = rows_from(from, dtype, key_block(b->keys, block).first);
    const size_t bytes = (size_t)from.row_stride * sizeof(lane);
    const bool stays =
        dtype == LANE_DTYPE && from.column_stride == 1 && bytes < 1024 && bytes != 512;
    b->key_rows = stays ? from.data : b->staged;
    b->key_pitch = stays ? (size_t)from.row_stride : b->pitch;
    if (!stays)
        read_rows(dtype, b->staged + part.first * b->pitch, b->pitch,
                  rows_from(from, dtype, part.first), length_of(part), columns);
}

/* out[key][query] = <key_rows[key], strips[query]>, over one piece. */
INLINE void compare_piece(const score_block *b, size_t block, size_t strip, const lane *strips,
                          size_t columns, lane *out) {
    const index_range piece = piece_at(b, block, strip);
    multiply(&(block_product){.m = length_of(piece),
                              .vectors = vectors_in_strip(b, strip),
                              .k = columns,
                              .a = b->key_rows + piece.first * b->key_pitch,
                              .a_row = b->key_pitch,
                              .a_column = 1,
                              .b = strips + strip * b->pitch * STRIP,
                              .b_row = STRIP,
                              .c = out + piece_offset(b, block, strip),
                              .c_row = STRIP,
                              .ahead = b->ahead});
}

/* strips[column][query] += the sum of key_rows[key][column] weights[key][query], over one piece. */
INLINE void mix_piece(const score_block *b, size_t block, size_t strip, const lane *weights,
                      size_t weights_row, size_t columns, lane *strips, bool guarded) {
    const index_range piece = piece_at(b, block, strip);
    multiply(&(block_product){.m = columns,
                              .vectors = vectors_in_strip(b, strip),
                              .k = length_of(piece),
                              .a = b->key_rows + piece.first * b->key_pitch,
                              .a_row = 1,
                              .a_column = b->key_pitch,
                              .b = weights,
                              .b_row = weights_row,
                              .c = strips + strip * b->pitch * STRIP,
                              .c_row = STRIP,
                              .accumulate = true,
                              .guarded = guarded,
                              .ahead = b->ahead});
}

/* Fills terms[key][query] with what the mask adds to the scores of vector `v`. */
static void stage_mask(const score_block *b, size_t v, index_range keys, lane *terms) {
    const attention_group *g = b->group;
    const index_range own = rows_in_vector(b, v);
    const size_t count = length_of(keys);
    _Alignas(VECTOR_BYTES) lane rows[LANES * KEY_BLOCK];
    if (!g->mask.row_stride && (g->heads == 1 || !g->mask.head_stride)) {
        read_mask(g, rows, own.first, keys.first, count);
        for (size_t key = 0; key < count; key++) store(terms + key * STRIP, splat(rows[key]));
        return;
    }
    for (size_t i = 0; i < LANES; i++)
        read_mask(g, rows + i * KEY_BLOCK, smaller(own.first + i, own.end - 1), keys.first, count);
    rows_to_lanes(terms, rows, KEY_BLOCK, count, 1);
}

/* A key's distance from the start of a block, cut to what matters for LANES queries. */
INLINE signed_lane near_block(int64_t key) {
    return (signed_lane)(key < -LANES ? -LANES : key > KEY_BLOCK ? KEY_BLOCK : key);
}

/* The terms for the mask and the queries' positions together. */
static void stage_terms(const score_block *b, size_t v, index_range keys, lane *terms) {
    const attention_group *g = b->group;
    const index_range own = rows_in_vector(b, v);
    ivec ahead = lane_indices(), at = {0}; /* of the first row's query */
    const size_t query = place_of(g, own.first).query;
    for (size_t i = 0; g->heads > 1 && i < LANES; i++)
        ahead[i] = (signed_lane)(place_of(g, own.first + i).query - query);
    ahead = (ivec)choose(first_lanes(length_of(own)), (vec)ahead, splat(0));
    const int64_t reach = (int64_t)query + g->reach - (int64_t)keys.first;
    const ivec first = ahead + near_block(reach - g->window), end = ahead + near_block(reach);
    const bool has_mask = g->mask.data;
    if (has_mask) stage_mask(b, v, keys, terms);
    for (size_t key = 0; key < length_of(keys); key++, at += 1) {
        const vec term = has_mask ? load(terms + key * STRIP) : splat(0);
        store(terms + key * STRIP, choose((at < end) & ~(at < first), term, splat(-INFINITY)));
    }
}

INLINE bool is_hidden_key(const lane *terms, size_t vectors) {
    mask seen = {0};
    for (size_t j = 0; j < vectors; j++) seen |= (mask)(load(terms + j * LANES) != -INFINITY);
    return !any(seen);
}

/* What masking adds to the scores of a piece. The first `plain` keys need nothing, and `terms` is
 * for the rest. */
typedef struct {
    size_t plain;
    const lane *terms;
} piece_terms;

/* Sets the piece's keys. Its terms lie in `room`. */
static piece_terms find_piece(score_block *b, size_t block, size_t strip, lane *room) {
    const attention_group *g = b->group;
    const index_range all = key_block(b->keys, block);
    const size_t first_row = b->rows.first + strip * STRIP;
    const index_range top = keys_seen(g, first_row, all);
    const index_range bottom = keys_seen(g, smaller(b->rows.end, first_row + STRIP) - 1, all);
    index_range *piece = &b->pieces[block * b->strips + strip];
    *piece = (index_range){top.first - all.first, bottom.end - all.first};
    const size_t plain = !g->mask.data && top.first == bottom.first ? length_of(top) : 0;
    if (plain == length_of(*piece)) return (piece_terms){plain, NULL};
    const size_t vectors = vectors_in_strip(b, strip);
    for (size_t j = 0; j < vectors; j++)
        stage_terms(b, strip * TILE_VECTORS + j, (index_range){top.first + plain, bottom.end},
                    room + j * LANES);
    if (plain) return (piece_terms){plain, room};
    for (; length_of(*piece) && is_hidden_key(room, vectors); room += STRIP) piece->first++;
    while (length_of(*piece) && is_hidden_key(room + (length_of(*piece) - 1) * STRIP, vectors))
        piece->end--;
    return (piece_terms){0, room};
}

/* Adds the terms, and notes the peak and any score that is not finite. */
INLINE void survey_vector(score_block *b, size_t v, lane *scores, const lane *terms, size_t count) {
    vec peak = b->peak[v];
    ivec doubt = {0}, unclean = {0};
    for (size_t at = 0; at < count * STRIP; at += STRIP) {
        vec score = load(scores + at);
        unclean |= non_finite_bits(score);
        if (terms) {
            const mask seen = (mask)(load(terms + at) != -INFINITY);
            score += load(terms + at);
            doubt |= seen & non_finite_bits(score);
            score = choose(seen, score, splat(-INFINITY));
            store(scores + at, score);
        }
        peak = greater(score, peak);
    }
    b->peak[v] = peak;
    b->doubt[v] |= terms ? doubt : unclean;
    b->unclean |= unclean;
}

static void score_piece(score_block *b, size_t block, size_t strip, piece_terms added) {
    const attention_group *g = b->group;
    const size_t count = length_of(piece_at(b, block, strip));
    const size_t offset = piece_offset(b, block, strip), vectors = vectors_in_strip(b, strip);
    lane *scores = b->scores + offset;
    compare_piece(b, block, strip, b->queries, g->depth, b->scores);
    if (g->soft_cap > 0) {
        for (size_t key = 0; vectors < TILE_VECTORS && key < count; key++)
            store(scores + key * STRIP + LANES, splat(0));
        cap_scores(scores, b->slopes ? b->slopes + offset : NULL, count * STRIP, (lane)g->soft_cap);
    }
    for (size_t j = 0; j < vectors; j++) {
        const size_t v = strip * TILE_VECTORS + j;
        survey_vector(b, v, scores + j * LANES, NULL, added.plain);
        if (added.terms)
            survey_vector(b, v, scores + added.plain * STRIP + j * LANES, added.terms + j * LANES,
                          count - added.plain);
    }
}

/* Hidden scores are -inf. Keys that no strip sees are not even read. */
static void score_key_block(score_block *b, size_t block) {
    _Alignas(VECTOR_BYTES) lane room[PIECE];
    bool is_staged = false;
    for (size_t strip = 0; strip < b->strips; strip++) {
        const piece_terms terms = find_piece(b, block, strip, room);
        if (!length_of(piece_at(b, block, strip))) continue;
        if (!is_staged)
            stage_keys(b, block, (index_range){0, length_of(key_block(b->keys, block))},
                       b->group->keys, b->group->depth);
        is_staged = true;
        score_piece(b, block, strip, terms);
    }
}

#endif
