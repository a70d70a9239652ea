/* The matrix product, in the way that suits its shape. Operands may have any strides. */
#include "kernels/matmul/band.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/dots.h"
#include "kernels/matmul/layers.h"
#include "kernels/matmul/narrow.h"

enum { TINY_DEPTH = 8, TINY_STEPS = 64, MOST_TURNED = 3 * LANES / 4 };

/* A batch sets up its strips once, but resident tiles for each product. */
enum { LEAST_RESIDENT_ROWS = 32 };

static void multiply_by_rows(const matrix_product *p, lane *scratch) {
    const size_t few = p->whole_n > 2 * BLOCK_WIDTH ? FEW_ROWS_OF_MANY_COLUMNS : FEW_ROWS;
    if (p->whole_m > few || p->b.column_stride != 1 || p->whole_n < 4 * PANEL_WIDTH ||
        is_small(p)) {
        multiply_in_blocks(p, scratch);
        return;
    }

    for (size_t deep = 0; deep < p->k; deep += BLOCK_DEPTH) {
        const matrix_product block = block_of(p, deep, smaller(BLOCK_DEPTH, p->k - deep), 0, p->n);
        if (USES_LAYERS && p->whole_m > THIN_ROWS)
            multiply_in_layers(&block, scratch);
        else
            multiply_in_bands(&block, scratch);
    }
}

static __attribute__((noinline)) void multiply_any(const matrix_product *p, void *scratch) {
    const bool dots_fit = p->a.column_stride == 1 && p->b.row_stride == 1 && p->k >= LANES;
    const matrix addend = p->accumulate ? p->c : (matrix){(void *)p->bias, 0, 1};
    /* c' = b' a' */
    const matrix_product flipped = {p->n,         p->m, p->k,          turned(p->b), turned(p->a),
                                    turned(p->c), NULL, p->accumulate, p->whole_n,   p->whole_m};
    if (dots_fit && p->whole_n <= FEW_DOTS)
        multiply_by_dots(p, addend);
    else if (dots_fit && p->whole_m <= FEW_DOTS)
        multiply_by_dots(&flipped, turned(addend));
    else if (p->whole_n == 1 && p->c.row_stride == 1 && !p->bias &&
             (p->a.row_stride == 1 || (p->k < LANES && p->whole_m > BLOCK_WIDTH)))
        multiply_by_rows(&flipped, scratch);
    else
        multiply_by_rows(p, scratch);
}

/* Products that could go to dots or bands take the long way, since those add in other orders. */
INLINE bool is_one_narrow_block(const matrix_product *p) {
    return is_narrow(p) && p->k <= BLOCK_DEPTH && p->whole_n <= 2 * NARROW_WIDTH &&
           p->whole_n > 1 && (p->b.row_stride != 1 || p->k == 1);
}

/* A narrow b that fills little of a wide vector, under a transposed a, as for the weights of a last
 * layer. Strips of c' = b' a' fill theirs, and add in the same order. */
INLINE bool is_better_turned(const matrix_product *p) {
    return HAS_WIDE_VECTORS && LANE_IS_FLOAT && p->a.row_stride == 1 && p->m % PANEL_WIDTH == 0 &&
           p->k >= PANEL_WIDTH && p->n <= MOST_TURNED && p->b.row_stride == (ptrdiff_t)p->n &&
           !p->bias && !p->accumulate;
}

static __attribute__((noinline)) void multiply_turned(const matrix_product *p) {
    _Static_assert(!HAS_WIDE_VECTORS || !LANE_IS_FLOAT || MOST_TURNED <= 2 * TILE_ROWS,
                   "b' is never packed, so no scratch is needed");
    _Alignas(VECTOR_BYTES) lane sums[MOST_TURNED * BLOCK_WIDTH];
    const matrix c = {sums, BLOCK_WIDTH, 1};
    for (size_t top = 0; top < p->m; top += BLOCK_WIDTH) {
        const size_t rows = smaller(BLOCK_WIDTH, p->m - top);
        const matrix_product part = {
            p->n, rows, p->k,  turned(p->b), turned(from_corner(p->a, top, 0)),
            c,    NULL, false, p->n,         rows};
        multiply_strips(&part, PANEL_WIDTH, NULL, NULL, NULL);
        const matrix to = from_corner(p->c, top, 0), from = turned(c);
        copy_slots[LANE_DTYPE].tile(&to, &from, rows, p->n);
    }
}

static void multiply(const matrix_product *p, void *scratch) {
    if (is_one_narrow_block(p) && is_better_turned(p))
        multiply_turned(p);
    else if (is_one_narrow_block(p))
        multiply_narrow(p, 1, 0, 0);
    else
        multiply_any(p, scratch);
}

/* A row of c is part of one vector, and setting up a strip would cost more than filling it. */
INLINE bool is_tiny(const matrix_product *p) {
    const size_t steps = p->m * p->k * (p->b.column_stride == 1 ? 1 : 2 * p->n);
    return p->n < LANES && p->k <= TINY_DEPTH && steps <= TINY_STEPS && !p->accumulate;
}

INLINE void multiply_tiny(const matrix_product *p, const lane *a, const lane *b, lane *c) {
    const size_t lanes = p->b.column_stride == 1 ? p->n : 1;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)p->m; i++, a += p->a.row_stride, c += p->c.row_stride) {
        for (size_t j = 0; j < p->n; j += lanes) {
            const lane *column = b + (ptrdiff_t)j * p->b.column_stride;
            vec sum = {0};
            for (ptrdiff_t k = 0; k < (ptrdiff_t)p->k; k++)
                sum = multiply_add(splat(a[k * p->a.column_stride]),
                                   lanes == 1 ? splat(column[k * p->b.row_stride])
                                              : load_first(column + k * p->b.row_stride, lanes, 0),
                                   sum);
            if (p->bias) sum += load_first((const lane *)p->bias + j, lanes, 0);
            store_first(c + j, sum, lanes);
        }
    }
}

/* `s` has all but the operands' places. */
INLINE void multiply_directly(const matrix_product *p, strip *s) {
    s->b = p->b.data;
    for (size_t top = 0, rows = 0; top < p->m; top += rows) {
        rows = strip_rows(p->m - top);
        s->a = at(p->a, top, 0);
        s->c = at(p->c, top, 0);
        strip_of_rows[rows](s);
    }
}

/* Small products that need no packing are decided on once, and go straight to their tiles. */
static void multiply_batch(const matrix_product *first, size_t count, ptrdiff_t a_stride,
                           ptrdiff_t b_stride, void *scratch) {
    if (is_one_narrow_block(first) && !is_better_turned(first)) {
        multiply_narrow(first, count, a_stride, b_stride);
        return;
    }
    matrix_product p = *first;
    if (LANE_BITS >= 32 && is_tiny(&p)) {
        for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
            multiply_tiny(&p, at(p.a, 0, 0) + i * a_stride, at(p.b, 0, 0) + i * b_stride,
                          at(p.c, (size_t)i * p.m, 0));
        return;
    }
    const bool direct = is_small(&p) && p.k <= BLOCK_DEPTH && p.b.column_stride == 1 &&
                        p.b.row_stride != 1 && p.n % LANES == 0 && !p.accumulate;
    const bool is_resident =
        direct && p.m >= LEAST_RESIDENT_ROWS && suits_resident_tiles(&p) && p.a.column_stride == 1;
    strip s = {.depth = p.k,
               .columns = p.n,
               .addend = p.bias,
               .a_row_stride = p.a.row_stride,
               .a_column_stride = p.a.column_stride,
               .b_stride = p.b.row_stride,
               .panel_stride = PANEL_WIDTH,
               .c_stride = p.c.row_stride,
               .b_ahead = b_stride};
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        p.a.data = (lane *)first->a.data + i * a_stride;
        p.b.data = (lane *)first->b.data + i * b_stride;
        p.c.data = at(first->c, (size_t)i * p.m, 0);
        if (is_resident)
            multiply_resident(&p, a_stride, b_stride);
        else if (direct)
            multiply_directly(&p, &s);
        else
            multiply(&p, scratch);
    }
}

PROVIDE_KERNELS(dtype) {
    matmul_slots[dtype].multiply = multiply;
    matmul_slots[dtype].multiply_batch = multiply_batch;
}
