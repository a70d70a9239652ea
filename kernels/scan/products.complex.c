/* cumprod and the linear recurrence of complex numbers. The carry is the real and imaginary part.
 */
#include "kernels/loops/map_complex.h"
#include "kernels/scan/columns.h"

INLINE carry product_step(carry so_far, lane *out, const lane *terms, const lane *factors,
                          size_t width) {
    (void)factors;
    const cvec z = complex_product((cvec){so_far.first, so_far.second}, load_complex(terms, width));
    store_complex(out, z, width);
    return (carry){z.re, z.im};
}

INLINE carry recurrence_step(carry so_far, lane *out, const lane *terms, const lane *factors,
                             size_t width) {
    const cvec before = {so_far.first, so_far.second};
    const cvec carried = guarded_by(before, complex_product(before, load_complex(factors, width)));
    const cvec term = load_complex(terms, width);
    const cvec z = {term.re + carried.re, term.im + carried.im};
    store_complex(out, z, width);
    return (carry){z.re, z.im};
}

static void product_start(reduce_state state, size_t count) { start_carries(state, count, 1); }
static void product_columns(reduce_state state, const scan_block *block) {
    scan_columns(state, block, 2, product_step, NULL);
}

static void recurrence_start(reduce_state state, size_t count) { start_carries(state, count, 0); }
static void recurrence_columns(reduce_state state, const scan_block *block) {
    scan_columns(state, block, 2, recurrence_step, NULL);
}

static const scanner cumprod = {product_start, NULL, product_columns};
static const scanner recurrence = {recurrence_start, NULL, recurrence_columns};

PROVIDE_KERNELS(dtype) {
    scan_slots[dtype].cumprod = &cumprod;
    scan_slots[dtype].recurrence = &recurrence;
}
