/* The gradient of a product multiplies what comes before an element by what comes after it. Where
 * one of those is large, it may have overflowed, or the other underflowed, though their product
 * fits. f32 then gives way to f64. */
#ifndef AUTODIFF_RULES_PARTIAL_PRODUCTS_H
#define AUTODIFF_RULES_PARTIAL_PRODUCTS_H

#include "autodiff/rule.h"

static inline tn_dtype doubled(tn_dtype dtype) { return dtype == TN_F32 ? TN_F64 : TN_C128; }

static inline tn_tensor *largest_magnitude(tn_tensor *x) {
    if (x && dtype_in(x->dtype, DTYPES_COMPLEX)) return tn_max(tn_abs(x), TN_ALL_AXES, 0);
    return tn_maximum(tn_max(x, TN_ALL_AXES, 0), tn_negate(tn_min(x, TN_ALL_AXES, 0)));
}

/* Clears `has_room` if the factors need f64. */
static inline tn_status check_room(tn_tensor *before, tn_tensor *after, bool *has_room) {
    if (before && part_dtype(before->dtype) == TN_F64) return TN_OK;
    tn_tensor *largest = tn_maximum(largest_magnitude(before), largest_magnitude(after));
    if (!is_given(largest)) return tn_error_code();
    *has_room = *has_room && tn_item(largest) <= 0x1p24;
    return TN_OK;
}

#endif
