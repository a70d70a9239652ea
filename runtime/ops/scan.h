/* Attributes and internal primitives of the scan family. */
#ifndef RUNTIME_OPS_SCAN_H
#define RUNTIME_OPS_SCAN_H

#include "runtime/base/dims.h"

typedef struct {
    int axis;
    unsigned flags;
} scan_attributes;

/* y[i] = the sum, over j before i, of terms[j] times the factors strictly between j and i. The
 * operands have one shape, and of the flags only TN_REVERSE counts. Reversing it and conjugating
 * the factors gives its adjoint. */
tn_tensor *recurrence(tn_tensor *terms, tn_tensor *factors, int axis, unsigned flags);

#endif
