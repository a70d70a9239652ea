/* Ops of your own, with their own gradient.
 *
 * A callback borrows the tensors that it is given, and neither writes nor releases them. It runs in
 * a scope of its own, so it need release nothing, and may return any dense tensor. It fails by
 * returning NULL, which keeps the error of the call that failed inside it. */
#ifndef TENON_CUSTOM_H
#define TENON_CUSTOM_H

#include "base.h"

TN_BEGIN_API

typedef tn_tensor *(*tn_tensor_fn)(tn_tensor *const *inputs, size_t count, void *user);

/* One recorded call, on the way back. Only the library makes these, and may add fields at the end.
 */
typedef struct {
    tn_tensor *const *inputs;
    size_t count;
    tn_tensor *result;
    tn_tensor *gradient; /* of the result, with its shape and dtype */
    size_t operand;      /* the input whose gradient is wanted */
} tn_backward_call;

typedef tn_tensor *(*tn_backward_fn)(const tn_backward_call *call, void *user);

typedef struct {
    /* For messages, which show its first 47 bytes. */
    const char *name;
    /* No tape records its ops, so only `inputs` can get a gradient through it. */
    tn_tensor_fn forward;
    /* Returns the operand's gradient, with the operand's shape and dtype. Outer tapes record its
     * ops, so derivatives go to any order. A factor that it computes through pointers is a constant
     * to them, unless that is a custom op too. If `gradient` itself passes through pointers, they
     * and tn_jvp fail. If the callback is NULL, asking for a gradient is an error. */
    tn_backward_fn backward;
    /* Goes to both callbacks, and must outlast every backward pass through the call. */
    void *user;
    /* Room for later versions. It must be zeros, as an initializer leaves it. */
    void *reserved[4];
} tn_custom_op;

/* Applies `op`, which is copied, to one or more dense tensors of any dtypes. Every tensor that the
 * callbacks get is contiguous, so they can walk it from tn_data on. The result shares storage with
 * nothing. */
tn_tensor *tn_custom(tn_tensor *const *inputs, size_t count, const tn_custom_op *op);

TN_END_API

#endif
