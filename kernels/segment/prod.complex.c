#include "kernels/simd/vector.h"

typedef struct {
    lane re, im;
} element;
typedef element total;

#include "kernels/segment/by_rows.h"

INLINE total empty_total(void) { return (total){1, 0}; }

/* Multiplying by 1 would put a NaN beside an infinite part. */
INLINE total absorbed(total t, element x) {
    const bool is_one = (t.re == 1) & (t.im == 0);
    const total product = {t.re * x.re - t.im * x.im, t.re * x.im + t.im * x.re};
    return (total){is_one ? x.re : product.re, is_one ? x.im : product.im};
}

INLINE total merged(total t, total later) {
    return later.re == 1 && later.im == 0 ? t : absorbed(t, later);
}

INLINE element finished(total t, int64_t length, f64 divisor) {
    (void)length, (void)divisor;
    return t;
}

PROVIDE_KERNELS(dtype) { segment_slots[dtype].prod = &this_reducer; }
