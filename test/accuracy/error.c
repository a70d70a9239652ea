/* How far a result is from the reference, and how far it may be. */
#include <math.h>

#include "accuracy.h"

bool is_in_ulps(const Function *f, tn_dtype dtype) { return f->ulps > 0 || among(dtype, HALVES); }

/* The bound in f32 or f64. A relative one stops shrinking with the subnormals. */
static Real allowed_error(const Function *f, tn_dtype dtype, Real magnitude) {
    const Real ulp = ulp_in(dtype, magnitude);
    if (f->ulps > 0) return f->ulps * ulp;
    return fmaxl((dtype == TN_F64 ? 1e-12L : 1e-6L) * magnitude, 4 * ulp);
}

Error error_of(const Function *f, tn_dtype dtype, const Real *x, Real got, Real exact) {
    const Error none = {0, 0}, total = {INFINITY, INFINITY};
    if (isnan(got) || isnan(exact)) return isnan(got) && isnan(exact) ? none : total;
    if (got == exact) return signbit(got) == signbit(exact) || f->ulps == 0 ? none : total;
    if (isinf(exact)) return total;
    if (isinf(got)) { /* stands for the power of two after the highest float, and all beyond it */
        got = copysignl(highest_in(dtype) + ulp_in(dtype, highest_in(dtype)), got);
        if (exact / got >= 1) return none;
    }
    const Real distance = fabsl(got - exact), size = fabsl(exact);
    const Real magnitude = size < 1 && f->has_roots && f->has_roots(x) ? 1 : size;
    if (among(dtype, HALVES)) {
        const Real in_f32 = allowed_error(f, TN_F32, magnitude), ulp = ulp_in(dtype, size + in_f32);
        return (Error){(double)(distance / ulp), (double)(distance / (in_f32 + ulp / 2))};
    }
    const Real share = distance / allowed_error(f, dtype, magnitude);
    const Real bound = f->ulps > 0 ? f->ulps : dtype == TN_F64 ? 1e-12 : 1e-6;
    return (Error){(double)(share * bound), (double)share};
}
