/* Attributes of the clip family. */
#ifndef RUNTIME_OPS_CLIP_H
#define RUNTIME_OPS_CLIP_H

#include "runtime/dims.h"

/* scaled_norm is the global norm times 2^-shift, as f64. The shift lets any finite norm fit. */
typedef struct {
    int shift;
} norm_attributes;

#endif
