/* Running sums and products of numbers along one axis. The result has the operand's shape. With
 * TN_EXCLUSIVE each element is left out of its own result, and with TN_REVERSE the scan runs from
 * the last element to the first. */
#ifndef TENON_SCAN_H
#define TENON_SCAN_H

#include "dims.h"
#include "dtype.h"

TN_BEGIN_API

/* The error of each sum stays under 16 eps times the sum of magnitudes, at any length. Floats
 * add in their own range, and not strictly in order: if the sum of magnitudes passes it, a result
 * may be infinite or NaN although it would fit. */
tn_tensor *tn_cumsum(tn_tensor *x, int axis, unsigned flags);

/* Floats multiply in f64, so those of f32 do not drift. Its gradient never divides, so it is exact
 * at zeros. */
tn_tensor *tn_cumprod(tn_tensor *x, int axis, unsigned flags);

TN_END_API

#endif
