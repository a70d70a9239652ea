/* One doubtful row by the definition, in a type whose range holds any product of lanes. It reads
 * nothing that the row does not see, and computes the scores again in each pass. */
#include "kernels/attention/rows.h"

#if LANE_BITS == 32
typedef double wide;
#else
typedef long double wide;
#endif
#define wide_exp BY_PRECISION(exp, expl)
#define wide_tanh BY_PRECISION(tanh, tanhl)
#define wide_cosh BY_PRECISION(cosh, coshl)

typedef struct {
    const attention_group *group;
    size_t row;
    index_range keys;
    lane *query, *gradient, *key, *value;
    wide *sums;
    wide peak;
    size_t peak_key;
    wide slope; /* of the last score, in the dot product */
} careful_row;

static wide dot(const lane *x, const lane *y, size_t count) {
    wide sums[4] = {0};
    for (size_t i = 0; i < count; i++) sums[i % 4] += (wide)x[i] * y[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void read_key(const careful_row *c, lane *to, matrix from, size_t key, size_t columns) {
    const attention_group *g = c->group;
    read_rows(g->dtype, to, pitch_of(g), rows_from(from, g->dtype, key), 1, columns);
}

/* -inf if the key is hidden. Otherwise it leaves the key in c->key. */
static wide score_of(careful_row *c, size_t key) {
    const attention_group *g = c->group;
    _Alignas(VECTOR_BYTES) lane term[LANES] = {0};
    if (g->mask.data) read_mask(g, term, c->row, key, 1);
    if (term[0] == -INFINITY) return -INFINITY;
    read_key(c, c->key, g->keys, key, g->depth);
    const wide score = dot(c->query, c->key, g->depth) * g->scale;
    c->slope = g->scale;
    if (g->soft_cap == 0) return score + term[0];
    const wide stretch = wide_cosh(score / g->soft_cap);
    c->slope /= stretch * stretch;
    return g->soft_cap * wide_tanh(score / g->soft_cap) + term[0];
}

/* The peak is NaN if the weights are. */
static careful_row start_row(const attention_task *t, size_t row) {
    const attention_group *g = t->group;
    const size_t pitch = pitch_of(g);
    lane *room = t->scratch;
    careful_row c = {.group = g,
                     .row = row,
                     .keys = keys_seen(g, row, (index_range){0, g->key_count}),
                     .query = room,
                     .gradient = room + pitch,
                     .key = room + 2 * pitch,
                     .value = room + 3 * pitch,
                     .sums = (wide *)(room + 4 * pitch),
                     .peak = -INFINITY};
    for (size_t i = 0; i < pitch; i++) c.sums[i] = 0;
    read_row(g, c.query, &g->queries, row, g->depth);
    for (size_t key = c.keys.first; key < c.keys.end && !isnan(c.peak); key++) {
        const wide score = score_of(&c, key);
        if (score <= c.peak) continue;
        c.peak = score < INFINITY ? score : NAN;
        c.peak_key = key;
    }
    if (c.peak == -INFINITY) c.keys.end = c.keys.first;
    return c;
}

static void write_sums(const careful_row *c, size_t count, wide divisor) {
    for (size_t i = 0; i < count; i++)
        c->value[i] = isnan(c->peak) ? NAN : divisor == 0 ? 0 : (lane)(c->sums[i] / divisor);
    write_row(c->group, c->row, c->value, count);
}

static void careful_forward(const attention_task *t, size_t row) {
    const attention_group *g = t->group;
    careful_row c = start_row(t, row);
    wide total = 0;
    for (size_t key = c.keys.first; key < c.keys.end && !isnan(c.peak); key++) {
        const wide weight = wide_exp(score_of(&c, key) - c.peak);
        if (weight == 0) continue;
        total += weight;
        read_key(&c, c.value, g->values, key, g->width);
        for (size_t i = 0; i < g->width; i++) c.sums[i] += weight * c.value[i];
    }
    write_sums(&c, g->width, total);
}

static wide pull_of(const careful_row *c, size_t key) {
    read_key(c, c->value, c->group->values, key, c->group->width);
    return dot(c->gradient, c->value, c->group->width);
}

static void add_multiple(lane *sums, size_t key, wide factor, const lane *x, size_t count) {
    sums += key * padded_row(count);
    for (size_t i = 0; i < count; i++) sums[i] = (lane)(sums[i] + factor * x[i]);
}

/* A row whose gradient is zeros passes nothing on, whatever it sees. */
static void careful_backward(const attention_task *t, size_t row) {
    const attention_group *g = t->group;
    careful_row c = start_row(t, row);
    read_row(g, c.gradient, &g->gradient, row, g->width);
    if (dot(c.gradient, c.gradient, g->width) == 0 || !length_of(c.keys)) {
        c.peak = 0;
        write_sums(&c, g->depth, 0);
        return;
    }
    const wide anchor = pull_of(&c, c.peak_key);
    wide total = 0, mean = 0;
    for (size_t key = c.keys.first; key < c.keys.end && !isnan(total); key++) {
        const wide weight = wide_exp(score_of(&c, key) - c.peak);
        total += weight;
        if (weight != 0) mean += weight * (pull_of(&c, key) - anchor);
    }
    for (size_t key = c.keys.first; key < c.keys.end; key++) {
        const wide score = score_of(&c, key), weight = wide_exp(score - c.peak) / total;
        if (score == -INFINITY || weight == 0) continue;
        const wide gradient = weight * (pull_of(&c, key) - anchor - mean / total) * c.slope;
        add_multiple(t->value_gradient, key, weight, c.gradient, g->width);
        add_multiple(t->key_gradient, key, gradient, c.query, g->depth);
        for (size_t i = 0; i < g->depth; i++) c.sums[i] += gradient * c.key[i];
    }
    write_sums(&c, g->depth, 1);
}

PROVIDE_KERNELS(dtype) {
    attention_slots[dtype].careful_forward = careful_forward;
    attention_slots[dtype].careful_backward = careful_backward;
}
