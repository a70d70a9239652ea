/* Cutting attention into tasks. Everything that orders additions follows from the shapes. */
#ifndef RUNTIME_ENGINES_ATTENTION_H
#define RUNTIME_ENGINES_ATTENTION_H

#include "runtime/core/dispatch.h"

/* Operands of shapes that fit, none of them empty. */
typedef struct {
    const tn_tensor *queries, *keys, *values;
    const tn_tensor *mask;     /* or NULL */
    const tn_tensor *gradient; /* backward only */
    double scale, soft_cap;
    int64_t reach, window; /* as in attention_group */
} attention_problem;

tn_status attend(const op_call *call, const attention_problem *p, tn_tensor *result);

/* Fills the contiguous gradients of the queries, keys and values. */
tn_status attend_backward(const op_call *call, const attention_problem *p,
                          tn_tensor *const *gradients);

#endif
