/* Sorting real tensors along one axis. Every sort is stable: equal elements, the two zeros among
 * them, keep their order in either direction. NaN counts as the largest value. The only flag is
 * TN_DESCENDING. A gradient goes back to the element that was moved. */
#ifndef TENON_SORT_H
#define TENON_SORT_H

#include "dims.h"

TN_BEGIN_API

tn_tensor *tn_sort(tn_tensor *x, int axis, unsigned flags);

/* The i64 index along `axis` that each element of the sorted tensor has in `x`. */
tn_tensor *tn_argsort(tn_tensor *x, int axis, unsigned flags);

/* The first `k` of a descending sort, for k from 0 to the size of the axis. Unless it is NULL,
 * `indices` receives their i64 indices, or NULL on failure. */
tn_tensor *tn_top_k(tn_tensor *x, int axis, int64_t k, tn_tensor **indices);

TN_END_API

#endif
