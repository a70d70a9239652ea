/* Attention, for floating-point dtypes. */
#ifndef TENON_ATTENTION_H
#define TENON_ATTENTION_H

#include "dims.h"

TN_BEGIN_API

/* softmax(queries keys' / sqrt(depth)) values, for queries [..., m, depth], keys [..., n, depth]
 * and values [..., n, width], gives [..., m, width]. Depth is not 0. The leading axes are equal,
 * except that keys and values may have fewer heads (axis -3) if their number divides the queries':
 * neighbouring query heads then share one. With TN_CAUSAL, query i sees keys 0 to i alone.
 *
 * A query that sees no key gives zeros. What it does not see reaches neither its result nor any
 * gradient through it, NaN included. Scores may lie beyond the dtype's range.
 *
 * Views of any strides cost no copy. Neither it nor its gradient holds an [m, n] matrix; second
 * derivatives do. */
tn_tensor *tn_attention(tn_tensor *queries, tn_tensor *keys, tn_tensor *values, unsigned flags);

/* All zeros give the defaults. `scale` and `soft_cap` are 0 or normal numbers of f32. */
typedef struct {
    /* NULL, or the address of a tensor that broadcasts to [..., m, n]: bools (true: visible), or
     * floats of the queries' dtype to add to the scores (-inf: hidden), which have a gradient. An
     * address, so that a failed call's NULL is not taken for "no mask". */
    tn_tensor *const *mask;
    double scale;    /* of the scores; 0: 1 / sqrt(depth) */
    double soft_cap; /* c > 0: scores become c tanh(score / c), before the mask */
    int64_t window;  /* w > 0, with causal_from_end: a query sees its last w keys */
    /* Query i sees keys 0 to i + n - m: the last query lines up with the last key, as a cache of
     * keys and values needs. TN_CAUSAL lines up the first ones. */
    bool causal_from_end;
    void *reserved[4];
} tn_attention_options;

/* Blocks of keys that are hidden, by position or by the mask, take no arithmetic. */
tn_tensor *tn_attention_with(tn_tensor *queries, tn_tensor *keys, tn_tensor *values,
                             tn_attention_options options);

TN_END_API

#endif
