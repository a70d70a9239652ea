/* Attention for a block of queries, in two passes over the keys that it sees: one for the scores
 * and their peaks, and one that weighs the values by exp(score - peak). */
#include "kernels/attention/scores.h"

typedef struct {
    score_block scores;
    lane *sums; /* laid out as the queries are */
    vec total[BLOCK_VECTORS];
    mask is_doubtful[BLOCK_VECTORS];
} forward_block;

static size_t lay_out(forward_block *f, void *scratch, const attention_group *g, size_t rows,
                      size_t keys) {
    arena a = open_arena(g, scratch);
    lay_out_scores(&f->scores, &a, g, rows, keys);
    f->sums = take(&a, f->scores.strips * f->scores.pitch * STRIP, sizeof(lane));
    return a.used;
}

static size_t scratch_bytes(const attention_group *g, size_t rows, size_t keys) {
    forward_block f;
    return lay_out(&f, NULL, g, rows, keys);
}

/* Returns the sum of the weights. */
INLINE vec weigh_vector(lane *weights, const lane *scores, size_t count, vec peak) {
    vec total = {0};
    size_t key = 0;
    for (; key + 4 <= count; key += 4) {
        vec w[4];
        UNROLLED for (size_t i = 0; i < 4; i++) w[i] =
            exp_of_negative(load(scores + (key + i) * STRIP) - peak);
        UNROLLED for (size_t i = 0; i < 4; i++) store(weights + (key + i) * STRIP, w[i]);
        total += (w[0] + w[1]) + (w[2] + w[3]);
    }
    for (; key < count; key++) {
        const vec w = exp_of_negative(load(scores + key * STRIP) - peak);
        store(weights + key * STRIP, w);
        total += w;
    }
    return total;
}

static void mix_values(forward_block *f, bool guarded) {
    score_block *b = &f->scores;
    const attention_group *g = b->group;
    _Alignas(VECTOR_BYTES) lane weights[PIECE];
    for (size_t strip = 0; strip < b->strips; strip++)
        memset(f->sums + strip * b->pitch * STRIP, 0,
               whole_vectors(g->width) * STRIP * sizeof(lane));
    memset(f->total, 0, b->vectors * sizeof(vec));
    for (size_t block = 0; block < b->blocks; block++) {
        stage_keys(b, block, live_keys(b, block), g->values, g->width);
        for (size_t strip = 0; strip < b->strips; strip++) {
            const size_t count = length_of(piece_at(b, block, strip));
            if (!count) continue;
            const lane *scores = b->scores + piece_offset(b, block, strip);
            for (size_t j = 0, v = strip * TILE_VECTORS; j < vectors_in_strip(b, strip); j++, v++)
                f->total[v] +=
                    weigh_vector(weights + j * LANES, scores + j * LANES, count, b->peak[v]);
            mix_piece(b, block, strip, weights, STRIP, g->width, f->sums, guarded);
        }
    }
}

/* Notes the rows whose sums are not finite, after dividing by the total weights if these are all
 * the keys. Returns whether there is such a row without a doubtful score. */
static bool settle_sums(forward_block *f, bool divides) {
    const score_block *b = &f->scores;
    mask leaks = {0};
    for (size_t v = 0, width = b->group->width; v < b->vectors; v++) {
        lane *sums = f->sums + column_offset(b, v);
        const vec factor =
            divides ? zero_unless((mask)(f->total[v] != 0), 1 / f->total[v]) : splat(1);
        ivec bits = {0};
        for (size_t i = 0; i < width; i++) {
            const vec sum = load(sums + i * STRIP) * factor;
            store(sums + i * STRIP, sum);
            bits |= non_finite_bits(sum);
        }
        f->is_doubtful[v] = (bits | b->doubt[v]) != 0;
        leaks |= (bits != 0) & (b->doubt[v] == 0);
    }
    return any(leaks);
}

static void deliver_vector(const attention_task *t, const forward_block *f, size_t v) {
    const score_block *b = &f->scores;
    const index_range own = rows_in_vector(b, v);
    if (t->partials) {
        const vec total = choose(f->is_doubtful[v], splat(NAN), f->total[v]);
        lanes_to_rows(b->staged, b->pitch, f->sums + column_offset(b, v), t->group->width);
        for (size_t i = 0; i < length_of(own); i++)
            deliver_row(t, own.first + i, b->staged + i * b->pitch, b->peak[v][i], total[i]);
        return;
    }
    write_vector(b, v, f->sums, t->group->width);
    for (size_t i = 0; RARELY(any(f->is_doubtful[v])) && i < length_of(own); i++)
        if (f->is_doubtful[v][i]) attention_slots[LANE_DTYPE].careful_forward(t, own.first + i);
}

static void forward(const attention_task *t) {
    const attention_group *g = t->group;
    index_range keys = keys_seen_by(g, t->rows, t->keys);
    /* The blocks of keys start in the same places, whichever rows the task has. */
    if (length_of(keys)) keys.first -= (keys.first - t->keys.first) % KEY_BLOCK;
    forward_block f;
    score_block *b = &f.scores;
    lay_out(&f, t->scratch, g, length_of(t->rows), length_of(keys));
    start_scores(b, t->rows, keys);
    lookahead ahead = plan_lookahead(t, count_tiles(b) * 3 / 4);
    b->ahead = &ahead;
    for (size_t v = 0; v < b->vectors; v++)
        stage_vector(b, v, &g->queries, g->depth, (lane)g->scale, b->staged, b->queries);
    for (size_t block = 0; block < b->blocks; block++) score_key_block(b, block);
    mix_values(&f, false);
    if (RARELY(settle_sums(&f, !t->partials))) {
        mix_values(&f, true);
        settle_sums(&f, !t->partials);
    }
    for (size_t v = 0; v < b->vectors; v++) deliver_vector(t, &f, v);
}

static void merge(const attention_task *t, size_t count) {
    const size_t width = t->group->width, peak_at = padded_row(width);
    const size_t apart = length_of(t->rows) * partial_elements(width);
    for (size_t row = t->rows.first; row < t->rows.end; row++) {
        lane *sums = (lane *)t->partials + (row - t->rows.first) * partial_elements(width);
        lane peak = -LANE_LARGEST, total = 0;
        for (size_t i = 0; i < count; i++)
            if (sums[i * apart + peak_at] > peak) peak = sums[i * apart + peak_at];
        for (size_t i = 0; i < count; i++) {
            const lane *part = sums + i * apart;
            const vec factor = exp_of_negative(splat(part[peak_at] - peak));
            total += factor[0] * part[peak_at + 1];
            for (size_t j = 0; j < width; j += LANES)
                store(sums + j, vfma(load(part + j), factor, i ? load(sums + j) : splat(0)));
        }
        finish_row(t, row, sums, total);
    }
}

PROVIDE_KERNELS(dtype) {
    attention_slots[dtype].forward = (attention_kernel){forward, scratch_bytes};
    attention_slots[dtype].strip_rows = STRIP;
    attention_slots[dtype].merge = merge;
}
