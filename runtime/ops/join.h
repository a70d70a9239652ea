/* Attributes of the join family, and what its files share. */
#ifndef RUNTIME_OPS_JOIN_H
#define RUNTIME_OPS_JOIN_H

#include "runtime/base/dims.h"

typedef struct {
    tn_shape before, after;
    tn_pad_mode mode;
    double value;
} pad_attributes;

/* Fails unless `counts` has a number that is not negative for each axis of `shape`. */
tn_status check_counts_per_axis(const char *function, const char *role, const tn_shape *counts,
                                const tn_shape *shape);

#endif
