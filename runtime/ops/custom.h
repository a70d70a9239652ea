/* Attributes of a custom op, and calls into the user's code. */
#ifndef RUNTIME_OPS_CUSTOM_H
#define RUNTIME_OPS_CUSTOM_H

#include "runtime/core/scope.h"

typedef struct {
    char name[48];
    tn_backward_fn backward;
    void *user;
} custom_attributes;

/* Inside a composite: gives a callback a scope of its own, in which errors name what it calls. */
void callback_begin(composite *c);

/* Returns a new handle on the elements that the callback returned, or NULL after an error.
 * `role` followed by `name` says which callback it was. */
tn_tensor *callback_end(composite *c, tn_tensor *returned, const char *role, const char *name);

/* In place of callback_end, for a callback that returns no tensor. */
void callback_close(composite *c);

#endif
