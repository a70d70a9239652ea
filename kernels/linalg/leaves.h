/* The unblocked ends of the recursions: substitution, Cholesky, and a panel of LU. */
#ifndef KERNELS_LINALG_LEAVES_H
#define KERNELS_LINALG_LEAVES_H

#include "kernels/linalg/element.h"

enum { STRIP_VECTORS = 8 / PARTS };

INLINE element element_of_triangle(const triangular_matrix *t, size_t row, size_t column) {
    const element x = element_from(address_in(&t->elements, row, column));
    return t->conjugate ? conjugated(x) : x;
}

/* Forward substitution in a strip of `vectors` vectors, the last of which has `last` lanes. The
 * solved rows are read back from a copy, whose stride is known and whose vectors are whole. */
INLINE void substitute_strip(const triangular_matrix *t, lane *b, ptrdiff_t stride, size_t n,
                             int vectors, size_t last) {
    vec solved[LEAF_SIDE][STRIP_VECTORS];
    for (size_t i = 0; i < n; i++) {
        lane *row = b + (ptrdiff_t)i * stride;
        vec x[STRIP_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) x[v] =
            load_first(row + v * LANES, v + 1 < vectors ? LANES : last, 0);
        for (size_t j = 0; j < i; j++) {
            const element s = element_of_triangle(t, i, j);
            UNROLLED for (int v = 0; v < vectors; v++) x[v] = minus_multiple(x[v], s, solved[j][v]);
        }
        if (!t->unit_diagonal) {
            const divisor d = divisor_of(element_of_triangle(t, i, i));
            UNROLLED for (int v = 0; v < vectors; v++) x[v] = quotient(x[v], d);
        }
        UNROLLED for (int v = 0; v < vectors; v++) {
            solved[i][v] = x[v];
            update_first(row + v * LANES, x[v], v + 1 < vectors ? LANES : last);
        }
    }
}

static void substitute(const triangular_matrix *given, const matrix *b, size_t n, size_t columns) {
    const triangular_matrix t = *given;
    const ptrdiff_t stride = b->row_stride * PARTS;
    const size_t lanes = columns * PARTS;
    lane *x = b->data;
    size_t i = 0;
    for (; i + STRIP_VECTORS * LANES <= lanes; i += STRIP_VECTORS * LANES)
        substitute_strip(&t, x + i, stride, n, STRIP_VECTORS, LANES);
    for (; i + 2 * LANES <= lanes; i += 2 * LANES) substitute_strip(&t, x + i, stride, n, 2, LANES);
    for (; i < lanes; i += LANES)
        substitute_strip(&t, x + i, stride, n, 1, smaller(LANES, lanes - i));
}

/* On a copy with whole vectors, in which each finished row updates those below it. The factor's
 * transpose goes below the diagonal. */
static bool cholesky(const matrix *a, size_t n) {
    enum { WIDTH = LEAF_SIDE * PARTS };
    _Alignas(VECTOR_BYTES) lane u[LEAF_SIDE][WIDTH] = {0};
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n * PARTS; j += LANES)
            store(u[i] + j, load_first(address_in(a, i, 0) + j, smaller(LANES, n * PARTS - j), 0));
    for (size_t i = 0; i < n; i++) {
        const lane pivot = u[i][i * PARTS];
        if (!(pivot > 0 && pivot <= LANE_LARGEST)) return false;
        const lane root = BY_PRECISION(sqrtf, sqrt)(pivot);
        const size_t start = i * PARTS / LANES * LANES;
        for (size_t j = start; j < WIDTH; j += LANES) store(u[i] + j, load(u[i] + j) / root);
        for (size_t k = i + 1; k < n; k++) {
            const element s = conjugated(element_from(u[i] + k * PARTS));
            for (size_t j = k * PARTS / LANES * LANES; j < WIDTH; j += LANES)
                store(u[k] + j, minus_multiple(load(u[k] + j), s, load(u[i] + j)));
        }
        put_element(u[i] + i * PARTS, (element){root, 0});
    }
    for (size_t i = 0; i < n; i++) {
        lane *row = address_in(a, i, 0);
        for (size_t j = 0; j < n * PARTS; j += LANES)
            update_first(row + j, load(u[i] + j), smaller(LANES, n * PARTS - j));
        for (size_t j = 0; j < i; j++) put_element(row + j * PARTS, element_from(u[j] + i * PARTS));
    }
    return true;
}

/* |re| + |im|, in the lanes of both. */
INLINE vec pivot_size(vec x) { return PARTS == 2 ? vabs(x) + swap_lanes(vabs(x), 1) : vabs(x); }

/* The first of the largest elements from `first` on, or `first` itself where NaNs hide them. */
INLINE size_t find_pivot(const lane *column, size_t first, size_t lanes) {
    const size_t start = first * PARTS / LANES * LANES;
    const vec head =
        zero_unless(~first_lanes(first * PARTS - start), pivot_size(load(column + start)));
    vec largest = head;
    for (size_t i = start + LANES; i < lanes; i += LANES)
        largest = greater(pivot_size(load(column + i)), largest);
    const lane wanted = fold_lanes(largest, greater_lanes);
    for (size_t i = start; wanted > 0 && i < lanes; i += LANES) {
        const mask found = (mask)((i == start ? head : pivot_size(load(column + i))) == wanted);
        if (any(found)) return (i + first_set(found)) / PARTS;
    }
    return first;
}

/* Turns column j below its pivot into multipliers, and subtracts it from the later columns. */
INLINE void eliminate(const matrix *panel, size_t j, size_t columns, size_t lanes) {
    lane *multipliers = address_in(panel, j, 0);
    const element pivot = element_from(multipliers + j * PARTS);
    const size_t start = (j + 1) * PARTS / LANES * LANES;
    if ((pivot.re == 0 && pivot.im == 0) || start >= lanes) return;
    const divisor d = divisor_of(pivot);
    const mask above = first_lanes((j + 1) * PARTS - start);
    const vec head =
        choose(above, load(multipliers + start), quotient(load(multipliers + start), d));
    store(multipliers + start, head);
    for (size_t i = start + LANES; i < lanes; i += LANES)
        store(multipliers + i, quotient(load(multipliers + i), d));
    for (size_t k = j + 1; k < columns; k++) {
        lane *column = address_in(panel, k, 0);
        const element s = element_from(column + j * PARTS);
        const vec top = load(column + start);
        store(column + start, choose(above, top, minus_multiple(top, s, head)));
        GCC_UNROLLS(2)
        for (size_t i = start + LANES; i < lanes; i += LANES)
            store(column + i, minus_multiple(load(column + i), s, load(multipliers + i)));
    }
}

static void factor_panel(const matrix *given, size_t columns, size_t length, size_t *pivots) {
    const matrix panel = *given;
    for (size_t j = 0; j < columns; j++) {
        /* The padding may have turned into NaNs, but never into a larger number. */
        const size_t pivot = find_pivot(address_in(&panel, j, 0), j, length * PARTS);
        pivots[j] = pivot;
        for (size_t k = 0; pivot != j && k < columns; k++) {
            lane *column = address_in(&panel, k, 0);
            const element moved = element_from(column + j * PARTS);
            put_element(column + j * PARTS, element_from(column + pivot * PARTS));
            put_element(column + pivot * PARTS, moved);
        }
        eliminate(&panel, j, columns, length * PARTS);
    }
}

#endif
