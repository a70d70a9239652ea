/* What the quantized ops share. */
#ifndef RUNTIME_OPS_QUANTIZE_H
#define RUNTIME_OPS_QUANTIZE_H

#include "runtime/core/tensor.h"

/* Of the codes asked for. */
typedef struct {
    tn_dtype dtype;
    quantized_range range;
} quantize_attributes;

/* The encoding of a quantized tensor. */
encoding encoding_of(const tn_tensor *x);

#endif
