/* Finding elements, and picking or replacing them one by one. Indices that are given are i32 or
 * i64, and one outside [0, size) is TN_ERROR_RANGE. Those that are found are i64. */
#ifndef TENON_SEARCH_H
#define TENON_SEARCH_H

#include "dims.h"

TN_BEGIN_API

/* Element [i, j, k] of the result is x[i, indices[i, j, k], k] for axis 1, and likewise for others:
 * PyTorch's gather. The two have one rank, and broadcast along the other axes. For any dtype. */
tn_tensor *tn_take_along_axis(tn_tensor *x, tn_tensor *indices, int axis);

/* A copy of `x` with `values` in the places that tn_take_along_axis would read. `indices`
 * broadcasts to `x` along the other axes, and `values` to the shape that that gives. Where an index
 * repeats, the last value wins, and it alone gets a gradient. */
tn_tensor *tn_put_along_axis(tn_tensor *x, tn_tensor *indices, tn_tensor *values, int axis);

/* The indices [count, rank] of the numbers or bools that are not zero, in row-major order. -0 is
 * zero, and NaN is not. */
tn_tensor *tn_non_zero(tn_tensor *x);

/* NumPy's x[mask]: the slices of `x` where a bool `mask` holds, in row-major order. The shape of
 * `x` starts with that of `mask`, and those axes become one. For any dtype. */
tn_tensor *tn_boolean_mask(tn_tensor *x, tn_tensor *mask);

/* For each of the real `values`, how many elements of `sorted` come before it in the order of
 * tn_sort: the less ones, and with TN_AFTER_TIES the equal ones too. `sorted` is a vector; or it is
 * [..., n], and each row serves its own row of `values` [..., m]. Its order is not checked: if it
 * is wrong, the counts are some in [0, n]. */
tn_tensor *tn_search_sorted(tn_tensor *sorted, tn_tensor *values, unsigned flags);

/* The distinct numbers or bools of `x`, as a vector in rising order: complex ones by their real
 * parts, and then the imaginary. The two zeros are one value, and each NaN is its own, as with
 * tn_equal. A value, and its gradient, is that of its first occurrence.
 *
 * `inverse` receives the place of each element of `x` in that vector, in the shape of `x`; `counts`
 * how often each value occurs; and `firsts` its first position in row-major order. Each of the
 * three may be NULL, and receives NULL on failure. */
tn_tensor *tn_unique(tn_tensor *x, tn_tensor **inverse, tn_tensor **counts);
tn_tensor *tn_unique_all(tn_tensor *x, tn_tensor **firsts, tn_tensor **inverse, tn_tensor **counts);

TN_END_API

#endif
