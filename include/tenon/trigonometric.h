/* Trigonometric functions in radians, for decimal and complex dtypes. In f32 and f64 they are
 * within 2 ULP over the whole range. */
#ifndef TENON_TRIGONOMETRIC_H
#define TENON_TRIGONOMETRIC_H

#include "base.h"

TN_BEGIN_API

tn_tensor *tn_sin(tn_tensor *x);
tn_tensor *tn_cos(tn_tensor *x);

TN_END_API

#endif
