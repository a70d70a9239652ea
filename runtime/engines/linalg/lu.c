/* Solves and determinants, by recursive LU with partial pivoting. What overflows is done again,
 * scaled down by a power of two. */
#include <complex.h>
#include <math.h>

#include "runtime/engines/linalg/solver.h"

typedef struct {
    int64_t n;
    matrix factors; /* L below the diagonal, and U on and above it */
    matrix panel;   /* a few columns, as rows */
    size_t *pivots; /* step i exchanged rows i and pivots[i] */
    int exponent;   /* the factors are those of a / 2^exponent */
} lu;

static lu take_lu(const solver *s, arena *scratch, int64_t n) {
    lu f = {.n = n, .factors = take_matrix(s, scratch, n, n)};
    f.panel = take_padded(s, scratch, least(n, LEAF_SIDE), n);
    f.pivots = take_scratch(scratch, n, sizeof *f.pivots);
    return f;
}

static void exchange_rows(const solver *s, const lu *f, matrix x, int64_t columns, int64_t first,
                          int64_t end) {
    for (int64_t i = first; i < end; i++)
        if ((int64_t)f->pivots[i] != i)
            s->kernels->swap_rows(address_of(s, x, i, 0),
                                  address_of(s, x, (int64_t)f->pivots[i], 0), (size_t)columns);
}

/* Whole rows are exchanged at once, so no caller has pivots left to apply. */
static void factor_leaf(const solver *s, const lu *f, int64_t first, int64_t width) {
    const int64_t length = f->n - first;
    const matrix columns = transposed(block_at(s, f->factors, first, first));
    copy_padded(s, f->panel, columns, width, length);
    s->kernels->factor_panel(&f->panel, (size_t)width, (size_t)length, f->pivots + first);
    for (int64_t i = first; i < first + width; i++) f->pivots[i] += (size_t)first;
    exchange_rows(s, f, f->factors, f->n, first, first + width);
    copy_block(s, columns, f->panel, width, length);
}

static void factor_columns(const solver *s, const lu *f, int64_t first, int64_t width) {
    if (width <= LEAF_SIDE) {
        factor_leaf(s, f, first, width);
        return;
    }
    const int64_t half = split_point(width);
    const matrix a = block_at(s, f->factors, first, first);
    const matrix right = block_at(s, a, 0, half);
    factor_columns(s, f, first, half);
    solve_lower(s, (triangular_matrix){a, false, true}, right, half, width - half);
    subtract_product(s, block_at(s, a, half, half), block_at(s, a, half, 0), false, right,
                     f->n - first - half, width - half, half);
    factor_columns(s, f, first + half, width - half);
}

typedef struct {
    bool has_zero, is_finite;
} diagonal_facts;

static diagonal_facts examine_diagonal(const solver *s, matrix a, int64_t n) {
    diagonal_facts facts = {false, true};
    for (int64_t i = 0; i < n; i++) {
        const linalg_scalar x = read_scalar(s, address_of(s, a, i, i));
        facts.has_zero |= x == 0;
        facts.is_finite &= isfinite(creal(x)) && isfinite(cimag(x));
    }
    return facts;
}

/* An infinity or a NaN anywhere reaches a pivot, unless a zero pivot stops it. */
static diagonal_facts factor_lu(const solver *s, lu *f, matrix a) {
    const int64_t n = f->n;
    copy_block(s, f->factors, a, n, n);
    factor_columns(s, f, 0, n);
    const diagonal_facts facts = examine_diagonal(s, f->factors, n);
    if (facts.is_finite && (!facts.has_zero || isfinite(largest_part(s, f->factors, n, n))))
        return facts;
    copy_block(s, f->factors, a, n, n);
    if (!isfinite(largest_part(s, f->factors, n, n))) return (diagonal_facts){false, false};
    f->exponent = headroom(s);
    scale_block(s, f->factors, n, n, -f->exponent);
    factor_columns(s, f, 0, n);
    return examine_diagonal(s, f->factors, n);
}

/* L^-1 is lower triangular too, so each block of columns starts at the diagonal. */
static void invert_lower(const solver *s, matrix l, matrix x, int64_t n) {
    const int64_t width = round_up(divide_up(n, 8), LEAF_SIDE);
    for (int64_t first = 0; first < n; first += width)
        solve_lower(s, (triangular_matrix){block_at(s, l, first, first), false, true},
                    block_at(s, x, first, first), n - first, least(width, n - first));
}

/* a^-1 = U^-1 L^-1 P, where P exchanges columns. That is done to rows, in the transpose. */
static void invert(const solver *s, const lu *f, matrix x, int exponent) {
    const int64_t n = f->n;
    set_identity(s, x, n, n);
    scale_block(s, x, n, n, -exponent);
    invert_lower(s, f->factors, x, n);
    solve_upper(s, (triangular_matrix){f->factors, false, false}, x, n, n);
    for (int64_t top = 0; top < n; top += LEAF_SIDE) {
        const int64_t rows = least(LEAF_SIDE, n - top);
        const matrix band = transposed(block_at(s, x, top, 0));
        const matrix columns = dense_matrix(f->panel.data, rows);
        copy_block(s, columns, band, n, rows);
        for (int64_t i = n - 1; i >= 0; i--) exchange_rows(s, f, columns, rows, i, i + 1);
        copy_block(s, band, columns, n, rows);
    }
}

/* Solves by the factors if there are any, and otherwise by the triangle, for b / 2^exponent. */
static void substitute(const solver *s, const problem *p, const lu *f, matrix a, int exponent) {
    const matrix x = dense_matrix(p->results[0], p->columns);
    if (!p->b.data) {
        invert(s, f, x, exponent);
        return;
    }
    copy_block(s, x, p->b, p->n, p->columns);
    scale_block(s, x, p->n, p->columns, -exponent);
    if (f) {
        exchange_rows(s, f, x, p->columns, 0, p->n);
        solve_lower(s, (triangular_matrix){a, false, true}, x, p->n, p->columns);
    }
    const triangular_matrix t = {a, false, !f && p->options.unit_diagonal};
    (f || p->options.upper ? solve_upper : solve_lower)(s, t, x, p->n, p->columns);
}

static void substitute_safely(const solver *s, const problem *p, const lu *f, matrix a) {
    const matrix x = dense_matrix(p->results[0], p->columns);
    const int exponent = f ? f->exponent : 0;
    substitute(s, p, f, a, exponent);
    if (isfinite(largest_part(s, x, p->n, p->columns))) return;
    substitute(s, p, f, a, exponent + headroom(s));
    scale_block(s, x, p->n, p->columns, headroom(s));
}

static outcome give_up(const solver *s, const problem *p, bool is_singular) {
    fill_with_nans(s, p->results[0], p->n * p->columns);
    return is_singular && !p->options.nan_if_singular ? SINGULAR : SOLVED;
}

outcome solve_by_lu(const solver *s, const problem *p, arena *scratch) {
    lu f = take_lu(s, scratch, p->n);
    if (!scratch->base) return SOLVED;
    const diagonal_facts facts = factor_lu(s, &f, p->a);
    if (!facts.is_finite || facts.has_zero) return give_up(s, p, facts.is_finite);
    substitute_safely(s, p, &f, f.factors);
    return SOLVED;
}

/* A triangle that many columns read is worth a copy whose strides suit the caches. */
outcome solve_by_substitution(const solver *s, const problem *p, arena *scratch) {
    const bool copies = p->columns >= 128 && p->n >= 128;
    const matrix a = copies ? take_matrix(s, scratch, p->n, p->n) : p->a;
    if (!scratch->base) return SOLVED;
    if (!p->options.unit_diagonal && examine_diagonal(s, p->a, p->n).has_zero)
        return give_up(s, p, true);
    if (copies) copy_block(s, a, p->a, p->n, p->n);
    substitute_safely(s, p, NULL, a);
    return SOLVED;
}

/* fraction * 2^exponent */
typedef struct {
    linalg_scalar fraction;
    int64_t exponent;
} scaled_number;

static linalg_scalar times_power_of_two(linalg_scalar x, int64_t exponent) {
    const int bounded = (int)most(least(exponent, 1 << 14), -(1 << 14));
    linalg_scalar scaled = ldexp(creal(x), bounded);
    __imag__ scaled = ldexp(cimag(x), bounded);
    return scaled;
}

static linalg_scalar extract_exponent(linalg_scalar x, int64_t *total) {
    const double size = fmax(fabs(creal(x)), fabs(cimag(x)));
    if (size > 0x1p-256 && size < 0x1p256) return x;
    *total += ilogb(size);
    return times_power_of_two(x, -ilogb(size));
}

static scaled_number determinant_of(const solver *s, lu *f, matrix a) {
    const diagonal_facts facts = factor_lu(s, f, a);
    if (!facts.is_finite) return (scaled_number){NAN * (1 + I), 0};
    if (facts.has_zero) return (scaled_number){0, 0};
    scaled_number d = {1, f->n * f->exponent};
    for (int64_t i = 0; i < f->n; i++) {
        const linalg_scalar pivot = read_scalar(s, address_of(s, f->factors, i, i));
        d.fraction *= extract_exponent((int64_t)f->pivots[i] == i ? pivot : -pivot, &d.exponent);
        d.fraction = extract_exponent(d.fraction, &d.exponent);
    }
    return d;
}

outcome find_determinant(const solver *s, const problem *p, arena *scratch) {
    lu f = take_lu(s, scratch, p->n);
    if (!scratch->base) return SOLVED;
    const scaled_number d = determinant_of(s, &f, p->a);
    write_scalar(s, p->results[0], times_power_of_two(d.fraction, d.exponent));
    return SOLVED;
}

outcome find_log_determinant(const solver *s, const problem *p, arena *scratch) {
    lu f = take_lu(s, scratch, p->n);
    if (!scratch->base) return SOLVED;
    const scaled_number d = determinant_of(s, &f, p->a);
    const double size = cabs(d.fraction);
    const solver real = solver_for(part_dtype(s->dtype));
    write_scalar(&real, p->results[0], (double)(logl(size) + (long double)d.exponent * logl(2)));
    write_scalar(s, p->results[1], size == 0 ? 0 : d.fraction / size);
    return SOLVED;
}
