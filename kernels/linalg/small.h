/* Solves, Cholesky factors and determinants of small matrices, one to a lane. small.float.c and
 * small.complex.c build them. Each returns the lanes whose result can be trusted. */
#include "kernels/linalg/lanes.h"

typedef enum { SOLVE, SOLVE_TRIANGULAR, CHOLESKY, DETERMINANT } small_problem;

/* One step of Gaussian elimination: which row each lane exchanges with row k, and the multiples of
 * that row which the later ones lose. */
typedef struct {
    mask is_pivot[MOST_SMALL_SIDE];
    entry multipliers[MOST_SMALL_SIDE];
} elimination_step;

enum { COLUMNS_AT_ONCE = 4 / PARTS };

/* Applies step k to `count` columns of a matrix [n, width], which start at `x`. */
INLINE void eliminate_in_columns(const elimination_step *step, vec *x, size_t n, size_t width,
                                 size_t k, size_t count) {
    entry top[COLUMNS_AT_ONCE];
    entry pivot[COLUMNS_AT_ONCE];
    UNROLLED for (size_t j = 0; j < count; j++) pivot[j] = top[j] = get(x, k * width + j);
    for (size_t i = k + 1; i < n; i++) {
        UNROLLED for (size_t j = 0; j < count; j++) pivot[j] =
            choose_entry(step->is_pivot[i], get(x, i * width + j), pivot[j]);
    }
    UNROLLED for (size_t j = 0; j < count; j++) set(x, k * width + j, pivot[j]);
    for (size_t i = k + 1; i < n; i++) {
        const mask is_pivot = step->is_pivot[i];
        const entry multiplier = step->multipliers[i];
        UNROLLED for (size_t j = 0; j < count; j++) {
            const entry own = choose_entry(is_pivot, top[j], get(x, i * width + j));
            set(x, i * width + j, minus_product(own, multiplier, pivot[j]));
        }
    }
}

INLINE void eliminate_from_column(const elimination_step *step, vec *x, size_t n, size_t width,
                                  size_t k, size_t first) {
    size_t j = first;
    for (; j + COLUMNS_AT_ONCE <= width; j += COLUMNS_AT_ONCE)
        eliminate_in_columns(step, x + j * PARTS, n, width, k, COLUMNS_AT_ONCE);
    for (; j < width; j++) eliminate_in_columns(step, x + j * PARTS, n, width, k, 1);
}

/* Partial pivoting takes a to U and b to L^-1 P b. Returns the lanes with an odd permutation. */
INLINE mask eliminate(vec *a, vec *b, size_t n, size_t columns) {
    mask is_odd = {0};
    for (size_t k = 0; k + 1 < n; k++) {
        const entry top = get(a, k * n + k);
        entry pivot = top;
        vec largest = entry_size(top);
        vec chosen = splat((lane)k);
        for (size_t i = k + 1; i < n; i++) {
            const entry own = get(a, i * n + k);
            const mask is_larger = (mask)(entry_size(own) > largest);
            largest = greater(entry_size(own), largest);
            pivot = choose_entry(is_larger, own, pivot);
            chosen = choose(is_larger, splat((lane)(int)i), chosen);
        }
        is_odd ^= (mask)(chosen != (lane)(int)k);
        set(a, k * n + k, pivot);
        const entry_divisor d = entry_divisor_of(pivot);
        elimination_step step;
        for (size_t i = k + 1; i < n; i++) {
            step.is_pivot[i] = (mask)(chosen == (lane)(int)i);
            step.multipliers[i] =
                entry_quotient(choose_entry(step.is_pivot[i], top, get(a, i * n + k)), d);
        }
        eliminate_from_column(&step, a, n, n, k, k + 1);
        eliminate_from_column(&step, b, n, columns, k, 0);
    }
    return is_odd;
}

/* Row i of a triangle, which refers to the solved rows [first, end). */
typedef struct {
    const vec *elements;
    size_t i, first, end;
    bool divides;
    entry_divisor diagonal;
} equation;

/* Solves it in `count` columns of a matrix of that width, which start at `x`. A zero on the
 * diagonal shows as an infinity or a NaN. */
INLINE mask solve_equation(const equation *e, vec *x, size_t width, size_t count) {
    entry rest[COLUMNS_AT_ONCE];
    mask is_good = ~(mask){0};
    UNROLLED for (size_t j = 0; j < count; j++) rest[j] = get(x, e->i * width + j);
    for (size_t k = e->first; k < e->end; k++) {
        UNROLLED for (size_t j = 0; j < count; j++) rest[j] =
            minus_product(rest[j], get(e->elements, k), get(x, k * width + j));
    }
    UNROLLED for (size_t j = 0; j < count; j++) {
        if (e->divides) rest[j] = entry_quotient(rest[j], e->diagonal);
        is_good &= is_finite_entry(rest[j]);
        set(x, e->i * width + j, rest[j]);
    }
    return is_good;
}

INLINE mask substitute(const vec *a, vec *b, size_t n, size_t columns, bool upper,
                       bool unit_diagonal) {
    mask is_good = ~(mask){0};
    for (size_t done = 0; done < n; done++) {
        const size_t i = upper ? n - 1 - done : done;
        const equation e = {a + i * n * PARTS, i,
                            upper ? i + 1 : 0, upper ? n : i,
                            !unit_diagonal,    entry_divisor_of(get(a, i * n + i))};
        if (e.divides) is_good &= is_finite(e.diagonal.real);
        size_t j = 0;
        for (; j + COLUMNS_AT_ONCE <= columns; j += COLUMNS_AT_ONCE)
            is_good &= solve_equation(&e, b + j * PARTS, columns, COLUMNS_AT_ONCE);
        for (; j < columns; j++) is_good &= solve_equation(&e, b + j * PARTS, columns, 1);
    }
    return is_good;
}

/* The upper factor is the lower one of the transpose, transposed. */
INLINE mask cholesky(vec *a, size_t n, bool upper) {
    const size_t down = upper ? 1 : n;
    const size_t across = upper ? n : 1;
    mask is_good = ~(mask){0};
    for (size_t j = 0; j < n; j++) {
        vec root = splat(1);
        for (size_t i = j; i < n; i++) {
            entry x = get(a, i * down + j * across);
            for (size_t k = 0; k < j; k++)
                x = minus_product(x, get(a, i * down + k * across),
                                  conjugate_entry(get(a, j * down + k * across)));
            if (i == j) {
                is_good &= (mask)(x.re > 0) & is_finite(x.re);
                root = vsqrt(x.re);
                set(a, j * n + j, real_entry(root));
                continue;
            }
            set(a, i * down + j * across, (entry){x.re / root, x.im / root});
            set(a, j * down + i * across, real_entry(splat(0)));
        }
    }
    return is_good;
}

/* Leaves it in the first element. */
INLINE mask determinant(vec *a, size_t n) {
    const mask is_odd = eliminate(a, a, n, 0);
    entry product = real_entry(choose(is_odd, splat(-1), splat(1)));
    mask is_good = ~(mask){0};
    for (size_t k = 0; k < n; k++) {
        product = entry_product(product, get(a, k * n + k));
        const vec size = entry_size(product);
        is_good &= (mask)(size >= LANE_SMALLEST_NORMAL) & is_finite(size);
    }
    set(a, 0, product);
    return is_good;
}

INLINE void set_identity(vec *b, size_t n) {
    for (size_t i = 0; i < n * n; i++) set(b, i, real_entry(splat(0)));
    for (size_t i = 0; i < n; i++) set(b, i * n + i, real_entry(splat(1)));
}

/* A group is read across its matrices, an order that processors do not foresee. */
INLINE void fetch_next_group(const lane *group, size_t size, size_t left) {
    for (size_t i = 0; size > LANES && left >= 2 * LANES && i < LANES * size;
         i += LINE_BYTES / sizeof(lane))
        __builtin_prefetch(group + LANES * size + i, 0, 2);
}

/* Runs the group that starts at matrix `first`. */
INLINE mask run_group(const small_batch *batch, small_problem problem, size_t n, size_t first,
                      vec *a, vec *b) {
    const size_t left = batch->count - first;
    const size_t a_size = n * n * PARTS;
    const size_t b_size = n * batch->columns * PARTS;
    lane *out = batch->out;
    mask is_good;
    load_group(a, (const lane *)batch->a + first * a_size, a_size, left);
    fetch_next_group((const lane *)batch->a + first * a_size, a_size, left);
    if (problem == CHOLESKY) {
        is_good = cholesky(a, n, batch->upper);
        store_group(out + first * a_size, a, a_size, left);
    } else if (problem == DETERMINANT) {
        is_good = determinant(a, n);
        if (PARTS == 1)
            store_first(out + first, a[0], smaller(left, LANES));
        else
            store_group(out + first * PARTS, a, PARTS, left);
    } else {
        if (batch->b)
            load_group(b, (const lane *)batch->b + first * b_size, b_size, left);
        else
            set_identity(b, n);
        if (problem == SOLVE) eliminate(a, b, n, batch->columns);
        is_good = substitute(a, b, n, batch->columns, problem == SOLVE || batch->upper,
                             problem != SOLVE && batch->unit_diagonal);
        store_group(out + first * b_size, b, b_size, left);
    }
    return is_good;
}

INLINE bool run_groups(const small_batch *given, small_problem problem, size_t n, vec *scratch) {
    const small_batch batch = *given;
    bool any_failed = false;
    memset(batch.failed, false, batch.count);
    for (size_t first = 0; first < batch.count; first += LANES) {
        const mask failed =
            ~run_group(&batch, problem, n, first, scratch, scratch + n * n * PARTS + LANES);
        if (!RARELY(any(failed))) continue;
        for (size_t i = 0; i < smaller(LANES, batch.count - first); i++)
            batch.failed[first + i] = failed[i];
        any_failed = true;
    }
    return any_failed;
}

/* The smallest real sides get loops of their own, which the compiler unrolls. */
INLINE bool run_small(const small_batch *batch, small_problem problem, vec *scratch) {
    if (PARTS == 1 && batch->n == 2) return run_groups(batch, problem, 2, scratch);
    if (PARTS == 1 && batch->n == 3) return run_groups(batch, problem, 3, scratch);
    return run_groups(batch, problem, batch->n, scratch);
}

static bool small_solve(const small_batch *batch, void *scratch) {
    return run_small(batch, SOLVE, scratch);
}
static bool small_solve_triangular(const small_batch *batch, void *scratch) {
    return run_groups(batch, SOLVE_TRIANGULAR, batch->n, scratch);
}
static bool small_cholesky(const small_batch *batch, void *scratch) {
    return run_small(batch, CHOLESKY, scratch);
}
static bool small_determinant(const small_batch *batch, void *scratch) {
    return run_small(batch, DETERMINANT, scratch);
}

PROVIDE_KERNELS(dtype) {
    linalg_slots[dtype].small_solve = small_solve;
    linalg_slots[dtype].small_solve_triangular = small_solve_triangular;
    linalg_slots[dtype].small_cholesky = small_cholesky;
    linalg_slots[dtype].small_determinant = small_determinant;
}
