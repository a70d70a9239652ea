/* 1 + x and 1 - x, as differences. Adding 1 + 0i would turn an imaginary -0 into +0, and so cross
 * a branch cut. */
#ifndef AUTODIFF_RULES_AROUND_ONE_H
#define AUTODIFF_RULES_AROUND_ONE_H

#include "autodiff/rule.h"

static inline tn_tensor *one_plus(tn_tensor *x) { return tn_subtract(x, tn_num(-1)); }
static inline tn_tensor *one_minus(tn_tensor *x) { return one_plus(tn_negate(x)); }

#endif
