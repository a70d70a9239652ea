/* Internal primitives of the attention family. Its attributes are the flags. */
#ifndef RUNTIME_OPS_ATTENTION_H
#define RUNTIME_OPS_ATTENTION_H

#include "runtime/base/dims.h"

/* The joint gradients of the queries, keys and values. */
tn_tensor *attention_backward(tn_tensor *queries, tn_tensor *keys, tn_tensor *values,
                              tn_tensor *gradient, unsigned flags);

#endif
