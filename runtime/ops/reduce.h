/* Attributes of the reduce family. */
#ifndef RUNTIME_OPS_REDUCE_H
#define RUNTIME_OPS_REDUCE_H

#include "runtime/dims.h"

typedef struct {
    tn_axes axes;
    unsigned flags;
} reduce_attributes;

#endif
