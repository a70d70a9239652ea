/* Conversion between dtypes. */
#ifndef TENON_CAST_H
#define TENON_CAST_H

#include "dtype.h"

TN_BEGIN_API

/* Converts between any dtypes but the quantized ones. To a float it rounds once, to nearest even.
 * From float to integer it truncates and saturates, and NaN gives 0. Between integers it wraps.
 * A complex number gives its real part. To bool it gives whether the value is not zero. */
tn_tensor *tn_cast(tn_tensor *x, tn_dtype dtype);

TN_END_API

#endif
