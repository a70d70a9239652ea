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

/* Applies step k to the column of x [n, width] that starts at `x`. */
INLINE void eliminate_in_column(const elimination_step *step, vec *x, size_t n, size_t width,
                                size_t k) {
    const entry top = get(x, k * width);
    entry pivot = top;
    for (size_t i = k + 1; i < n; i++)
        pivot = choose_entry(step->is_pivot[i], get(x, i * width), pivot);
    set(x, k * width, pivot);
    for (size_t i = k + 1; i < n; i++) {
        const entry own = choose_entry(step->is_pivot[i], top, get(x, i * width));
        set(x, i * width, minus_product(own, step->multipliers[i], pivot));
    }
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
        for (size_t j = k + 1; j < n; j++) eliminate_in_column(&step, a + j * PARTS, n, n, k);
        for (size_t j = 0; j < columns; j++)
            eliminate_in_column(&step, b + j * PARTS, n, columns, k);
    }
    return is_odd;
}

/* A zero on the diagonal shows as an infinity or a NaN in the solution. */
INLINE mask substitute(const vec *a, vec *b, size_t n, size_t columns, bool upper,
                       bool unit_diagonal) {
    mask is_good = ~(mask){0};
    for (size_t done = 0; done < n; done++) {
        const size_t i = upper ? n - 1 - done : done;
        const size_t first = upper ? i + 1 : 0;
        const entry_divisor d = entry_divisor_of(get(a, i * n + i));
        if (!unit_diagonal) is_good &= is_finite(d.real);
        for (size_t j = 0; j < columns; j++) {
            entry x = get(b, i * columns + j);
            for (size_t k = first; k < first + done; k++)
                x = minus_product(x, get(a, i * n + k), get(b, k * columns + j));
            if (!unit_diagonal) x = entry_quotient(x, d);
            is_good &= is_finite_entry(x);
            set(b, i * columns + j, x);
        }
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

/* Runs the group that starts at matrix `first`. */
INLINE mask run_group(const small_batch *batch, small_problem problem, size_t n, size_t first,
                      vec *a, vec *b) {
    const size_t left = batch->count - first;
    const size_t a_size = n * n * PARTS;
    const size_t b_size = n * batch->columns * PARTS;
    lane *out = batch->out;
    mask is_good;
    load_group(a, (const lane *)batch->a + first * a_size, a_size, left);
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
