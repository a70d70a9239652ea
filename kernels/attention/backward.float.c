/* The gradients that one block of queries gives. The weights P are computed again. With G the
 * result's gradient, the weights' is dP = G V', and the scores' is dS = P (dP - sum(P dP)). Then
 * dQ = dS K, dK += dS' Q and dV += P' G. dP is taken less its value at the peak score, so that
 * nothing cancels where one weight is nearly 1. */
#include "kernels/attention/scores.h"

/* The keys' gradients are added this many at a time, from the strips that see any of them. */
enum { KEY_CHUNK = 24 };

typedef struct {
    score_block scores;
    lane *pulls;                      /* dP, laid out as the scores are */
    lane *gradients, *query_sums;     /* G and dQ, laid out as the queries are */
    lane *query_rows, *gradient_rows; /* [rows][pitch] */
    lane *weights, *score_gradients;  /* [KEY_BLOCK][block_row]: P and dS */
    size_t block_row;
    vec anchor[BLOCK_VECTORS], total[BLOCK_VECTORS], mean[BLOCK_VECTORS];
} backward_block;

static size_t lay_out(backward_block *w, void *scratch, const attention_group *g, size_t rows,
                      size_t keys) {
    arena a = open_arena(g, scratch);
    score_block *b = &w->scores;
    lay_out_scores(b, &a, g, rows, keys);
    const size_t scores = b->blocks * b->strips * PIECE, strips = b->strips * b->pitch * STRIP;
    w->pulls = take(&a, scores, sizeof(lane));
    if (g->soft_cap > 0) b->slopes = take(&a, scores, sizeof(lane));
    w->gradients = take(&a, strips, sizeof(lane));
    w->query_sums = take(&a, strips, sizeof(lane));
    w->query_rows = take(&a, strips, sizeof(lane));
    w->gradient_rows = take(&a, strips, sizeof(lane));
    w->block_row = padded_row(b->strips * STRIP) | LINE_BYTES / sizeof(lane);
    w->weights = take(&a, KEY_BLOCK * w->block_row, sizeof(lane));
    w->score_gradients = take(&a, KEY_BLOCK * w->block_row, sizeof(lane));
    return a.used;
}

static size_t scratch_bytes(const attention_group *g, size_t rows, size_t keys) {
    backward_block w;
    return lay_out(&w, NULL, g, rows, keys);
}

/* Zeroes the pulls of hidden keys, and notes that of the peak. One that leaves no room for dS makes
 * its row doubtful. */
INLINE void survey_pulls(backward_block *w, size_t v, size_t offset, size_t count) {
    score_block *b = &w->scores;
    const lane *scores = b->scores + offset;
    lane *pulls = w->pulls + offset;
    const lane limit = LANE_LARGEST / 8 / (lane)fmax(1, fabs(b->group->scale));
    const vec peak = b->peak[v];
    vec anchor = w->anchor[v];
    ivec doubt = {0}, unclean = {0};
    for (size_t at = 0; at < count * STRIP; at += STRIP) {
        const vec score = load(scores + at), pull = load(pulls + at);
        const mask seen = (mask)(score != -INFINITY), is_large = exceeds(pull, limit);
        unclean |= is_large;
        doubt |= seen & is_large;
        anchor = choose((mask)(score == peak), pull, anchor);
        store(pulls + at, zero_unless(seen, pull));
    }
    w->anchor[v] = anchor;
    b->doubt[v] |= doubt;
    b->unclean |= unclean;
}

static void find_pulls(backward_block *w, size_t block) {
    score_block *b = &w->scores;
    stage_keys(b, block, live_keys(b, block), b->group->values, b->group->width);
    for (size_t strip = 0; strip < b->strips; strip++) {
        const size_t count = length_of(piece_at(b, block, strip));
        if (!count) continue;
        compare_piece(b, block, strip, w->gradients, b->group->width, w->pulls);
        for (size_t j = 0; j < vectors_in_strip(b, strip); j++)
            survey_pulls(w, strip * TILE_VECTORS + j, piece_offset(b, block, strip) + j * LANES,
                         count);
    }
}

/* Replaces the scores by exp(score - peak), and adds those up, alone and times the pulls. */
INLINE void weigh_vector(backward_block *w, size_t v, size_t offset, size_t count) {
    lane *scores = w->scores.scores + offset;
    const lane *pulls = w->pulls + offset;
    const vec peak = w->scores.peak[v], anchor = w->anchor[v];
    vec total = {0}, mean = {0};
    size_t key = 0;
    for (; key + 4 <= count; key += 4) {
        vec e[4], terms[4];
        UNROLLED for (size_t i = 0; i < 4; i++) e[i] =
            exp_of_negative(load(scores + (key + i) * STRIP) - peak);
        UNROLLED for (size_t i = 0; i < 4; i++) {
            store(scores + (key + i) * STRIP, e[i]);
            terms[i] = e[i] * (load(pulls + (key + i) * STRIP) - anchor);
        }
        total += (e[0] + e[1]) + (e[2] + e[3]);
        mean += (terms[0] + terms[1]) + (terms[2] + terms[3]);
    }
    for (; key < count; key++) {
        const vec e = exp_of_negative(load(scores + key * STRIP) - peak);
        store(scores + key * STRIP, e);
        total += e;
        mean += e * (load(pulls + key * STRIP) - anchor);
    }
    w->total[v] += total;
    w->mean[v] += mean;
}

static void find_weights(backward_block *w) {
    score_block *b = &w->scores;
    for (size_t block = 0; block < b->blocks; block++)
        for (size_t strip = 0; strip < b->strips; strip++)
            for (size_t j = 0; j < vectors_in_strip(b, strip); j++)
                weigh_vector(w, strip * TILE_VECTORS + j, piece_offset(b, block, strip) + j * LANES,
                             length_of(piece_at(b, block, strip)));
    for (size_t v = 0; v < b->vectors; v++) b->doubt[v] |= non_finite_bits(w->mean[v]);
}

/* Lays out P and dS for the keys in `wanted`, which holds those of the piece. They are zeros
 * outside that, and in doubtful rows. */
INLINE void spread_vector(const backward_block *w, size_t block, size_t v, index_range wanted) {
    const score_block *b = &w->scores;
    const index_range piece = piece_at(b, block, v / TILE_VECTORS);
    const size_t row = w->block_row;
    lane *weights = w->weights + v * LANES, *gradients = w->score_gradients + v * LANES;
    for (size_t key = wanted.first; key < wanted.end; key++) {
        if (key == piece.first && length_of(piece)) key = piece.end;
        if (key == wanted.end) break;
        store(weights + key * row, splat(0));
        store(gradients + key * row, splat(0));
    }
    const mask is_sound = (b->doubt[v] == 0) & (mask)(w->total[v] > 0);
    const vec inverse = 1 / w->total[v], anchor = w->anchor[v], mean = w->mean[v] * inverse;
    const lane scale = (lane)b->group->scale;
    const lane *exponentials = b->scores, *pulls = w->pulls, *slopes = b->slopes;
    size_t at = piece_offset(b, block, v / TILE_VECTORS) + v % TILE_VECTORS * LANES;
    for (size_t key = piece.first; key < piece.end; key++, at += STRIP) {
        const vec weight = zero_unless(is_sound, load(exponentials + at) * inverse);
        vec gradient = (load(pulls + at) - anchor - mean) * scale * weight;
        if (slopes) gradient *= load(slopes + at);
        store(weights + key * row, weight);
        store(gradients + key * row, zero_unless((mask)(weight != 0), gradient));
    }
}

/* sums[key] += the sum of factors[key][row] rows[row], for rows and keys within the block. */
INLINE void add_to_keys(const backward_block *w, size_t block, index_range keys, index_range rows,
                        const lane *factors, const lane *of_rows, size_t columns, lane *sums) {
    const score_block *b = &w->scores;
    multiply(&(block_product){.m = length_of(keys),
                              .vectors = whole_vectors(columns) / LANES,
                              .k = length_of(rows),
                              .a = factors + keys.first * w->block_row + rows.first,
                              .a_row = w->block_row,
                              .a_column = 1,
                              .b = of_rows + rows.first * b->pitch,
                              .b_row = b->pitch,
                              .c = sums + (key_block(b->keys, block).first + keys.first) *
                                              padded_row(columns),
                              .c_row = padded_row(columns),
                              .accumulate = true,
                              .guarded = any(b->unclean != 0),
                              .ahead = b->ahead});
}

/* Zeroes the rows that see no key. No score would show a NaN in them. */
static void clear_blind_rows(const backward_block *w) {
    const score_block *b = &w->scores;
    for (size_t row = 0; row < length_of(b->rows); row++) {
        if (w->total[row / LANES][row % LANES] != 0) continue;
        memset(w->query_rows + row * b->pitch, 0, b->pitch * sizeof(lane));
        memset(w->gradient_rows + row * b->pitch, 0, b->pitch * sizeof(lane));
    }
}

/* From the first row whose piece has any of the keys, to the last. */
INLINE index_range rows_that_see(const score_block *b, size_t block, index_range keys) {
    index_range rows = {QUERY_BLOCK, 0};
    for (size_t strip = 0; strip < b->strips; strip++) {
        const index_range piece = piece_at(b, block, strip);
        if (larger(piece.first, keys.first) >= smaller(piece.end, keys.end)) continue;
        rows.first = smaller(rows.first, strip * STRIP);
        rows.end = smaller(length_of(b->rows), (strip + 1) * STRIP);
    }
    return rows;
}

static void add_gradients(const attention_task *t, backward_block *w, size_t block) {
    score_block *b = &w->scores;
    const attention_group *g = b->group;
    const index_range live = live_keys(b, block);
    if (!length_of(live)) return;
    stage_keys(b, block, live, g->keys, g->depth);
    for (size_t strip = 0; strip < b->strips; strip++) {
        const index_range piece = piece_at(b, block, strip);
        for (size_t j = 0; j < vectors_in_strip(b, strip); j++)
            spread_vector(w, block, strip * TILE_VECTORS + j, live);
        if (length_of(piece))
            mix_piece(b, block, strip,
                      w->score_gradients + piece.first * w->block_row + strip * STRIP, w->block_row,
                      g->depth, w->query_sums, any(b->unclean != 0));
    }
    for (size_t first = live.first; first < live.end; first += KEY_CHUNK) {
        const index_range keys = {first, smaller(live.end, first + KEY_CHUNK)};
        const index_range rows = rows_that_see(b, block, keys);
        if (!length_of(rows)) continue;
        add_to_keys(w, block, keys, rows, w->weights, w->gradient_rows, g->width,
                    t->value_gradient);
        add_to_keys(w, block, keys, rows, w->score_gradients, w->query_rows, g->depth,
                    t->key_gradient);
    }
}

static void stage_rows(backward_block *w) {
    score_block *b = &w->scores;
    const attention_group *g = b->group;
    for (size_t v = 0; v < b->vectors; v++) {
        const size_t at = v * LANES * b->pitch;
        stage_vector(b, v, &g->queries, g->depth, (lane)g->scale, w->query_rows + at, b->queries);
        stage_vector(b, v, &g->gradient, g->width, 1, w->gradient_rows + at, w->gradients);
        w->anchor[v] = w->total[v] = w->mean[v] = splat(0);
    }
    for (size_t strip = 0; strip < b->strips; strip++)
        memset(w->query_sums + strip * b->pitch * STRIP, 0,
               whole_vectors(g->depth) * STRIP * sizeof(lane));
}

static void backward(const attention_task *t) {
    const attention_group *g = t->group;
    const index_range keys = keys_seen_by(g, t->rows, t->keys);
    backward_block w;
    score_block *b = &w.scores;
    lay_out(&w, t->scratch, g, length_of(t->rows), length_of(keys));
    start_scores(b, t->rows, keys);
    lookahead ahead = plan_lookahead(t, count_tiles(b) * 2);
    b->ahead = &ahead;
    stage_rows(&w);
    for (size_t block = 0; block < b->blocks; block++) {
        score_key_block(b, block);
        find_pulls(&w, block);
    }
    find_weights(&w);
    clear_blind_rows(&w);
    for (size_t block = 0; block < b->blocks; block++) add_gradients(t, &w, block);
    for (size_t v = 0; v < b->vectors; v++) {
        const index_range own = rows_in_vector(b, v);
        write_vector(b, v, w.query_sums, g->depth);
        for (size_t i = 0; RARELY(any(b->doubt[v] != 0)) && i < length_of(own); i++)
            if (b->doubt[v][i]) attention_slots[LANE_DTYPE].careful_backward(t, own.first + i);
    }
}

PROVIDE_KERNELS(dtype) {
    attention_slots[dtype].backward = (attention_kernel){backward, scratch_bytes};
}
