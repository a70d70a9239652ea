/* Rounding to integer values. The dtype and the sign stay, and the gradient is 0. */
#ifndef TENON_ROUNDING_H
#define TENON_ROUNDING_H

#include "base.h"

TN_BEGIN_API

/* Downward and upward, for floats. */
tn_tensor *tn_floor(tn_tensor *x);
tn_tensor *tn_ceil(tn_tensor *x);

/* To the nearest, halves to even. tn_round_int takes floats; tn_round also copies integers. */
tn_tensor *tn_round(tn_tensor *x);
tn_tensor *tn_round_int(tn_tensor *x);

TN_END_API

#endif
