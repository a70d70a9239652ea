/* The attributes of the bin counts. */
#ifndef RUNTIME_OPS_HISTOGRAM_H
#define RUNTIME_OPS_HISTOGRAM_H

#include "tenon.h"

typedef struct {
    int64_t min_length, max_length;
    tn_dtype dtype; /* of the result, unless there are weights */
} bin_attributes;

#endif
