/* Special functions, for floating-point dtypes. Operands broadcast, and any outside the domain give
 * NaN. Unless stated otherwise, the relative error is within 1e-6 in f32 and 1e-12 in f64, for tiny
 * and huge parameters too; near a root that bound is absolute. Time per element is bounded. */
#ifndef TENON_SPECIAL_H
#define TENON_SPECIAL_H

#include "base.h"

TN_BEGIN_API

/* The error function, within 2 ULP, and 1 - erf(x), within 4 ULP. */
tn_tensor *tn_erf(tn_tensor *x);
tn_tensor *tn_erfc(tn_tensor *x);

/* log |Gamma(x)|: +inf at 0, at the negative integers and at both infinities. */
tn_tensor *tn_log_gamma(tn_tensor *x);

/* The derivative of log_gamma: -inf at +0, +inf at -0, and NaN at the negative integers. */
tn_tensor *tn_digamma(tn_tensor *x);

/* The nth derivative of digamma, for a whole n >= 0. At the poles it is +inf for an odd n, and NaN
 * for an even n > 0. It has a gradient in x only. */
tn_tensor *tn_polygamma(tn_tensor *n, tn_tensor *x);

/* Hurwitz's zeta function, the sum of (q + k)^-x over k >= 0, for x > 1; +inf at x = 1. A q <= 0
 * needs a whole x, and a whole q <= 0 is a pole: +inf for an even x, and NaN for an odd one. It has
 * a gradient in q only. */
tn_tensor *tn_zeta(tn_tensor *x, tn_tensor *q);

/* The regularized lower and upper incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x), for
 * a > 0 and x >= 0, not both infinite. The gradient in `a` cannot be differentiated in `a` again.
 */
tn_tensor *tn_igamma(tn_tensor *a, tn_tensor *x);
tn_tensor *tn_igammac(tn_tensor *a, tn_tensor *x);

/* The regularized incomplete beta function, for x in [0, 1] and a, b > 0, not both infinite. It has
 * a gradient in x only. */
tn_tensor *tn_incomplete_beta(tn_tensor *a, tn_tensor *b, tn_tensor *x);

TN_END_API

#endif
