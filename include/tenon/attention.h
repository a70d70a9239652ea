/* Attention, for floating-point dtypes. */
#ifndef TENON_ATTENTION_H
#define TENON_ATTENTION_H

#include "dims.h"

TN_BEGIN_API

/* softmax(queries keys' / sqrt(depth)) values, for queries [..., m, depth], keys [..., n, depth]
 * and values [..., n, width], gives [..., m, width]. The leading axes are equal, and depth is not
 * 0. No keys give zeros. With TN_CAUSAL, query i sees keys 0 to i alone; the hidden ones must still
 * be finite, and so must their values.
 *
 * Permuted and broadcast views cost no copy. Neither it nor its gradient holds an
 * [m, n] matrix; second derivatives do. */
tn_tensor *tn_attention(tn_tensor *queries, tn_tensor *keys, tn_tensor *values, unsigned flags);

TN_END_API

#endif
