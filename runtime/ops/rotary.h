/* Attributes and internal calls of the rotary family. */
#ifndef RUNTIME_OPS_ROTARY_H
#define RUNTIME_OPS_ROTARY_H

#include "runtime/base/dims.h"

typedef struct {
    tn_rotary_pairing pairing;
    bool inverse; /* turn the other way */
} rotary_attributes;

tn_tensor *rotate_pairs(tn_tensor *x, tn_tensor *cosines, tn_tensor *sines, rotary_attributes how);

#endif
