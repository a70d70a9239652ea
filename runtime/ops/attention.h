/* Attributes and internal primitives of the attention family. The operands are the queries, keys
 * and values; going backward, the result's gradient; and last the mask, if there is one. */
#ifndef RUNTIME_OPS_ATTENTION_H
#define RUNTIME_OPS_ATTENTION_H

#include "runtime/base/dims.h"

typedef struct {
    double scale, soft_cap;
    int64_t window;
    unsigned flags;
    bool causal_from_end;
} attention_attributes;

/* Query i sees the last `window` keys below i + reach. */
typedef struct {
    int64_t reach, window;
} attention_band;

attention_band band_of_attention(const attention_attributes *a, int64_t queries, int64_t keys);
double scale_of_attention(const attention_attributes *a, int64_t depth);

/* The gradients of the queries, keys and values. `mask` may be NULL. */
tn_status attention_backward(tn_tensor *queries, tn_tensor *keys, tn_tensor *values,
                             tn_tensor *gradient, tn_tensor *mask, const attention_attributes *a,
                             tn_tensor **gradients);

#endif
