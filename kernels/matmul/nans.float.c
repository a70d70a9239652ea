/* Each tile passes on a different one of two NaNs that meet. So that the tiling changes no bit, a
 * result is left with one kind. That takes a look at its edges, and as a rule nothing more. */
#include "kernels/matmul/blocks.h"
#include "kernels/simd/unordered.h"

/* The kind that inf - inf gives, which differs between processors. Tiles that inherit no NaN
 * are left with that kind, so with_one_nan's would not do. */
INLINE vec invalid_result(void) {
    volatile lane infinity = INFINITY;
    return splat(infinity - infinity);
}

/* A NaN in a factor or the bias fills a row or a column of the result. Any other comes from an
 * invalid operation, and is of the right kind already. */
static bool inherits_nans(matrix c, size_t m, size_t n) {
    mask nans = {0};
    size_t j = 0;
    for (const lane *row = c.data; j + 2 * LANES <= n; j += 2 * LANES)
        nans |= lanes_with_nan((vec[]){load(row + j), load(row + j + LANES)}, 2);
    for (; j < n; j += LANES) nans |= is_nan(load_first(at(c, 0, j), smaller(LANES, n - j), 0));
    if (any(nans)) return true;
    for (size_t i = 1; i < m; i += 2)
        if (RARELY(isunordered(*at(c, i, 0), *at(c, smaller(i + 1, m - 1), 0)))) return true;
    return false;
}

static void unify_nans(const matrix *c, size_t m, size_t n) {
    const bool as_one_row = n <= LANES / 2 && c->row_stride == (ptrdiff_t)n;
    if (!inherits_nans(*c, as_one_row ? 1 : m, as_one_row ? m * n : n)) return;
    const vec nan = invalid_result();
    for (size_t i = 0; i < m; i++) {
        for (size_t j = 0; j < n; j += LANES) {
            const size_t count = smaller(LANES, n - j);
            const vec x = load_first(at(*c, i, j), count, 0);
            store_first(at(*c, i, j), choose(is_nan(x), nan, x), count);
        }
    }
}

PROVIDE_KERNELS(dtype) { matmul_slots[dtype].unify_nans = unify_nans; }
