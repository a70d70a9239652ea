/* Hyperbolic functions, for decimal and complex dtypes. In f32 and f64 they are within 2 ULP over
 * the whole range. */
#ifndef TENON_HYPERBOLIC_H
#define TENON_HYPERBOLIC_H

#include "base.h"

TN_BEGIN_API

tn_tensor *tn_tanh(tn_tensor *x);

TN_END_API

#endif
