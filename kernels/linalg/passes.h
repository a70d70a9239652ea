/* The passes that reduce a matrix to tridiagonal or bidiagonal form. Each applies one step's
 * reflectors and takes the product that the next step needs, so a step reads the matrix once. */
#ifndef KERNELS_LINALG_PASSES_H
#define KERNELS_LINALG_PASSES_H

#include "kernels/linalg/element.h"

enum {
    ROWS_AT_ONCE = PASS_ROWS / PARTS,
    /* The side of the diagonal blocks of which both triangles are kept up to date. */
    FULL_SIDE = (int)VECTOR_ELEMENTS > (int)PASS_ROWS ? (int)VECTOR_ELEMENTS : (int)PASS_ROWS
};

typedef struct {
    lane *rows[ROWS_AT_ONCE];
    element v[ROWS_AT_ONCE], w[ROWS_AT_ONCE], next[ROWS_AT_ONCE];
    dot_sum mirrored[ROWS_AT_ONCE]; /* what the rows add as columns of the lower triangle */
} hermitian_rows;

INLINE void hermitian_step(const reduction_pass *p, hermitian_rows *r, size_t at, bool mirrors) {
    const vec v = load((const lane *)p->v + at);
    const vec w = load((const lane *)p->w + at);
    const vec next = load((const lane *)p->next + at);
    vec sum = load((const lane *)p->sums + at);
    UNROLLED for (int i = 0; i < ROWS_AT_ONCE; i++) {
        const vec x = minus_multiple(minus_multiple(load(r->rows[i] + at), r->v[i], w), r->w[i], v);
        store(r->rows[i] + at, x);
        sum = plus_multiple(sum, r->next[i], x);
        if (mirrors) r->mirrored[i] = plus_dot(r->mirrored[i], x, next);
    }
    store((lane *)p->sums + at, sum);
}

static void hermitian_pass(const reduction_pass *given) {
    const reduction_pass p = *given;
    for (size_t top = p.first; top < p.end; top += ROWS_AT_ONCE) {
        hermitian_rows r;
        UNROLLED for (size_t i = 0; i < ROWS_AT_ONCE; i++) {
            const size_t own = (top + i) * PARTS;
            r.rows[i] = address_in(&p.a, top + i, 0);
            r.v[i] = conjugated(element_from((const lane *)p.v + own));
            r.w[i] = conjugated(element_from((const lane *)p.w + own));
            r.next[i] = element_from((const lane *)p.next + own);
            r.mirrored[i] = (dot_sum){0};
        }
        size_t at = top / FULL_SIDE * FULL_SIDE * PARTS;
        for (int i = 0; i < FULL_SIDE / VECTOR_ELEMENTS; i++, at += LANES)
            hermitian_step(&p, &r, at, false);
        for (; at < p.columns * PARTS; at += LANES) hermitian_step(&p, &r, at, true);
        UNROLLED for (size_t i = 0; i < ROWS_AT_ONCE; i++) {
            lane *sum = (lane *)p.sums + (top + i) * PARTS;
            put_element(sum, difference(element_from(sum), negated(total_of(r.mirrored[i]))));
        }
    }
}

/* `overlap` is w v^H. The rows are read twice, the second time from L1. */
INLINE void two_sided_rows(const reduction_pass *p, size_t top, element overlap, int count) {
    const lane *v = p->v;
    const lane *w = p->w;
    lane *sums = p->sums;
    const size_t pivot = p->pivot_column * PARTS;
    lane *rows[ROWS_AT_ONCE];
    dot_sum dots[ROWS_AT_ONCE] = {0};
    UNROLLED for (int i = 0; i < count; i++) rows[i] = address_in(&p->a, top + (size_t)i, 0);
    for (size_t at = pivot / LANES * LANES; at < p->columns * PARTS; at += LANES) {
        UNROLLED for (int i = 0; i < count; i++) dots[i] =
            plus_dot(dots[i], load(rows[i] + at), load(v + at));
    }
    element left[ROWS_AT_ONCE];
    element right[ROWS_AT_ONCE];
    element next[ROWS_AT_ONCE];
    UNROLLED for (int i = 0; i < count; i++) {
        lane *own = (lane *)p->column + (top + (size_t)i) * PARTS;
        left[i] = element_from(own);
        right[i] = product(rounded(p->tau),
                           difference(conjugated(total_of(dots[i])), product(left[i], overlap)));
        const element updated =
            difference(element_from(rows[i] + pivot), product(left[i], element_from(w + pivot)));
        put_element(own, difference(updated, right[i]));
        next[i] = conjugated(difference(updated, right[i]));
    }
    for (size_t at = pivot / LANES * LANES; at < p->columns * PARTS; at += LANES) {
        const vec own_v = load(v + at);
        const vec own_w = load(w + at);
        vec sum = load(sums + at);
        UNROLLED for (int i = 0; i < count; i++) {
            const vec x =
                minus_multiple(minus_multiple(load(rows[i] + at), left[i], own_w), right[i], own_v);
            store(rows[i] + at, x);
            sum = plus_multiple(sum, next[i], x);
        }
        store(sums + at, sum);
    }
    UNROLLED for (int i = 0; i < count; i++) if (pivot)
        put_element(rows[i] + pivot - PARTS, left[i]);
}

static void two_sided_pass(const reduction_pass *given) {
    const reduction_pass p = *given;
    dot_sum sum = {0};
    for (size_t at = p.pivot_column * PARTS / LANES * LANES; at < p.columns * PARTS; at += LANES)
        sum = plus_dot(sum, load((const lane *)p.v + at), load((const lane *)p.w + at));
    const element overlap = total_of(sum);
    size_t top = p.first;
    for (; top + ROWS_AT_ONCE <= p.end; top += ROWS_AT_ONCE)
        two_sided_rows(&p, top, overlap, ROWS_AT_ONCE);
    for (; top < p.end; top++) two_sided_rows(&p, top, overlap, 1);
}

#endif
