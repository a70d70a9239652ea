/* Runs a scanner along one axis of tensors of any layout. How the work is cut depends on shape and
 * strides alone, so the thread count never changes a bit. */
#ifndef RUNTIME_ENGINES_SCANNING_H
#define RUNTIME_ENGINES_SCANNING_H

#include "runtime/core/tensor.h"

typedef struct {
    const scanner *scanner; /* of the computing dtype */
    const reducer *totals;  /* lets a long axis be split between threads; may be NULL */
    /* If the scanner carries a wider dtype, a split starts from a total in that: it comes from this
     * reducer's `finish`, and goes in through this scanner. Otherwise both are NULL. */
    const reducer *wide_totals;
    const scanner *wide_scanner;
    /* Of one shape and dtype, and not empty. The factors may be NULL. */
    const tn_tensor *operands[SCAN_OPERANDS];
    int axis;
    bool reverse;
    bool by_parts;       /* complex numbers are pairs of reals, and the kernels are the parts' */
    const void *leading; /* the element that an exclusive scan starts with; NULL if inclusive */
    int cost;            /* of one f32 element, in the pool's units */
} scanning;

tn_status scan(thread_state *thread, const scanning *job, const char *function);

#endif
