#include "runtime/engines/linalg/householder.h"

#include <complex.h>
#include <math.h>

#include "kernels/tuning.h"

enum { PANEL_COLUMNS = 8, LONG_COLUMN = 2048, LEAST_PART = 256 };

householder_space take_householder(const solver *s, arena *scratch, int64_t rows, int64_t count,
                                   int64_t columns) {
    const int64_t few = tuned_reflector_few_columns, more = few * 5 / 2, many = more * 5 / 2;
    const int64_t block = columns <= few ? 16 : columns <= more ? 32 : columns <= many ? 48 : 96;
    householder_space w = {.block = most(least(block, count), 1)};
    w.panel = take_matrix(s, scratch, least(count, PANEL_COLUMNS), rows);
    w.vectors = take_matrix(s, scratch, rows, w.block);
    w.gram = take_matrix(s, scratch, w.block, w.block);
    w.products = take_matrix(s, scratch, w.block, columns);
    w.part = take_matrix(s, scratch, rows > LONG_COLUMN ? w.block : 0, most(columns, w.block));
    return w;
}

static reflectors part_of(const solver *s, const reflectors *q, int64_t first, int64_t count) {
    return (reflectors){block_at(s, q->vectors, first, first), q->tau + first, q->rows - first,
                        count};
}

/* dots = -V^H c. Long columns are summed in parts of about rows^(2/3), which subtract_dot_products
 * cuts again. So the rounding error of a sum of equal terms, as a constant column gives, grows only
 * as the cube root of the rows. */
static void negated_dots(const solver *s, const reflectors *q, matrix dots, matrix c,
                         int64_t columns, const householder_space *w) {
    const int64_t parts = (int64_t)cbrt((double)q->rows);
    const int64_t step = q->rows > LONG_COLUMN ? round_up(q->rows / parts, LEAST_PART) : q->rows;
    for (int64_t top = 0; top < q->rows; top += step) {
        const matrix sums = top ? w->part : dots;
        zero_block(s, sums, q->count, columns);
        subtract_dot_products(s, sums, block_at(s, w->vectors, top, 0), block_at(s, c, top, 0),
                              q->count, columns, least(step, q->rows - top));
        for (int64_t j = 0; top && j < q->count; j++)
            s->kernels->add_multiple(address_of(s, dots, j, 0), 1, address_of(s, sums, j, 0),
                                     (size_t)columns);
    }
}

/* Reflector j subtracts v_j y_j from c, where y_j = tau_j v_j^H (c - the earlier terms). So the
 * rows y_j solve a unit triangular system in V^H V, and the rest is two products. */
static void apply_block(const solver *s, const reflectors *q, bool adjoint, matrix c,
                        int64_t columns, const householder_space *w) {
    const int64_t count = q->count;
    const matrix v = w->vectors;
    copy_block(s, v, q->vectors, q->rows, count);
    for (int64_t j = 0; j < count; j++) set_identity(s, block_at(s, v, j, j), 1, count - j);
    negated_dots(s, q, w->gram, v, count, w);
    negated_dots(s, q, w->products, c, columns, w);
    for (int64_t j = 0; j < count; j++) {
        const linalg_scalar factor = adjoint ? -q->tau[j] : -conj(q->tau[j]);
        s->kernels->scale(address_of(s, w->gram, j, 0), factor, (size_t)count);
        s->kernels->scale(address_of(s, w->products, j, 0), factor, (size_t)columns);
    }
    (adjoint ? solve_lower : solve_upper)(s, (triangular_matrix){w->gram, false, true}, w->products,
                                          count, columns);
    subtract_product(s, c, v, false, w->products, q->rows, columns, count);
}

void apply_reflectors(const solver *s, const reflectors *q, reflector_use use, matrix c,
                      int64_t columns, const householder_space *w) {
    const int64_t blocks = divide_up(q->count, w->block);
    for (int64_t i = 0; columns && i < blocks; i++) {
        const int64_t first = (use == APPLY_ADJOINT ? i : blocks - 1 - i) * w->block;
        const int64_t left = use == APPLY_Q_TO_DIAGONAL ? first : 0;
        const reflectors part = part_of(s, q, first, least(w->block, q->count - first));
        apply_block(s, &part, use == APPLY_ADJOINT, block_at(s, c, first, left), columns - left, w);
    }
}

/* A few columns, one reflector at a time, on a copy in which they are rows. */
static void factor_panel(const solver *s, const reflectors *q, matrix panel) {
    copy_block(s, panel, transposed(q->vectors), q->count, q->rows);
    for (int64_t j = 0; j < q->count; j++) {
        const size_t length = (size_t)(q->rows - j);
        void *v = address_of(s, panel, j, j);
        const householder_reflector h = s->kernels->make_reflector(v, length);
        for (int64_t later = j + 1; later < q->count; later++) {
            void *x = address_of(s, panel, later, j);
            s->kernels->add_multiple(x, -h.tau * s->kernels->dot(v, x, length), v, length);
        }
        write_scalar(s, v, h.beta);
        q->tau[j] = h.tau;
    }
    copy_block(s, transposed(q->vectors), panel, q->count, q->rows);
}

void factor_qr(const solver *s, const reflectors *q, int64_t columns, const householder_space *w) {
    const int64_t step = q->count > w->block ? w->block : round_up(q->count / 2, PANEL_COLUMNS);
    if (q->count <= PANEL_COLUMNS) {
        factor_panel(s, q, w->panel);
        apply_reflectors(s, q, APPLY_ADJOINT, block_at(s, q->vectors, 0, q->count),
                         columns - q->count, w);
        return;
    }
    for (int64_t first = 0; first < q->count; first += step) {
        const reflectors part = part_of(s, q, first, least(step, q->count - first));
        factor_qr(s, &part, part.count, w);
        apply_reflectors(s, &part, APPLY_ADJOINT, block_at(s, part.vectors, 0, part.count),
                         columns - first - part.count, w);
    }
}

/* Rows of R and columns of Q change sign where that makes R's diagonal positive. */
outcome find_qr(const solver *s, const problem *p, arena *scratch) {
    const int64_t k = least(p->m, p->n);
    const int64_t width = p->options.square_q ? p->m : k;
    reflectors q = {take_matrix(s, scratch, p->m, p->n), NULL, p->m, k};
    q.tau = take_scratch(scratch, k, sizeof *q.tau);
    const householder_space w = take_householder(s, scratch, p->m, k, most(p->n, width));
    if (!scratch->base) return SOLVED;
    const matrix r = dense_matrix(p->results[0], p->n);
    const matrix basis = dense_matrix(p->results[1], width);
    copy_block(s, q.vectors, p->a, p->m, p->n);
    const double largest = largest_part(s, q.vectors, p->m, p->n);
    if (!isfinite(largest)) {
        fill_with_nans(s, r.data, k * p->n);
        fill_with_nans(s, basis.data, p->m * width);
        return SOLVED;
    }
    const int exponent = headroom_for(s, largest);
    scale_block(s, q.vectors, p->m, p->n, -exponent);
    factor_qr(s, &q, p->n, &w);
    copy_block(s, r, q.vectors, k, p->n);
    zero_below_diagonal(s, r, k, p->n);
    scale_block(s, r, k, p->n, exponent);
    if (basis.data) set_identity(s, basis, p->m, width);
    for (int64_t j = 0; j < k; j++) {
        if (creal(read_scalar(s, address_of(s, r, j, j))) >= 0) continue;
        s->kernels->scale(address_of(s, r, j, j), -1, (size_t)(p->n - j));
        if (basis.data) write_scalar(s, address_of(s, basis, j, j), -1);
    }
    if (basis.data) apply_reflectors(s, &q, APPLY_Q_TO_DIAGONAL, basis, width, &w);
    return SOLVED;
}
