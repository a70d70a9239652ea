/* Trigonometric functions in radians, for floating-point and complex dtypes. In f32 and f64 they
 * are within 2 ULP over the whole range. Complex branch cuts are C's. */
#ifndef TENON_TRIGONOMETRIC_H
#define TENON_TRIGONOMETRIC_H

#include "base.h"

TN_BEGIN_API

tn_tensor *tn_sin(tn_tensor *x);
tn_tensor *tn_cos(tn_tensor *x);
tn_tensor *tn_tan(tn_tensor *x);

/* For a float, in [-pi / 2, pi / 2] and [0, pi], and NaN where |x| > 1. */
tn_tensor *tn_asin(tn_tensor *x);
tn_tensor *tn_acos(tn_tensor *x);

/* For a float, in [-pi / 2, pi / 2]. */
tn_tensor *tn_atan(tn_tensor *x);

/* The angle of the point (x, y) in [-pi, pi], broadcast, for floating-point dtypes. Zeros and
 * infinities follow C's atan2. Both gradients are 0 at the origin. */
tn_tensor *tn_atan2(tn_tensor *y, tn_tensor *x);

TN_END_API

#endif
