/* What the quantized ops share. */
#ifndef RUNTIME_OPS_QUANTIZE_H
#define RUNTIME_OPS_QUANTIZE_H

#include "runtime/tensor.h"

/* The encoding of a quantized tensor. */
encoding encoding_of(const tn_tensor *x);

#endif
