/* Complex products, in f64 so that those of c64 do not drift. */
#include "kernels/simd/vector.h"

typedef struct {
    lane re, im;
} element;
typedef struct {
    f64 re, im;
} total;
#define HAS_OWN_ROW_LOOP

#include "kernels/segment/scalar_reducer.h"

INLINE total empty_total(void) { return (total){1, 0}; }

/* Multiplying by 1 would put a NaN beside an infinite part. */
INLINE void multiply_onto(total *t, f64 x_re, f64 x_im) {
    const f64 re = t->re, im = t->im;
    const bool is_one = (re == 1) & (im == 0);
    const f64 product_re = re * x_re - im * x_im, product_im = re * x_im + im * x_re;
    t->re = is_one ? x_re : product_re;
    t->im = is_one ? x_im : product_im;
}

INLINE total absorbed(total t, element x) {
    multiply_onto(&t, x.re, x.im);
    return t;
}

/* Clang passes a pair of floats as a short vector, and then leaves the loop scalar. */
static __attribute__((noinline)) void
absorb_row(total *restrict totals, const element *restrict row, size_t width, uint64_t flip) {
    (void)flip;
    for (size_t i = 0; i < width; i++) multiply_onto(totals + i, row[i].re, row[i].im);
}

INLINE total merged(total t, total later) {
    if (later.re != 1 || later.im != 0) multiply_onto(&t, later.re, later.im);
    return t;
}

INLINE element finished(total t, int64_t length, f64 divisor) {
    (void)length, (void)divisor;
    return (element){(lane)t.re, (lane)t.im};
}

PROVIDE_KERNELS(dtype) { segment_slots[dtype].prod = &this_reducer; }
