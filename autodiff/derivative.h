/* A user's function, as the derivative helpers see it. Everything here runs in a composite. */
#ifndef AUTODIFF_DERIVATIVE_H
#define AUTODIFF_DERIVATIVE_H

#include "runtime/internal.h"

typedef struct {
    const char *name; /* of the helper */
    tn_tensor_fn callback;
    void *user;
    size_t count;
    tn_tensor **inputs;  /* stand-ins, which no tape has seen and the callback cannot know */
    tn_tensor **outputs; /* room for one result for each */
    composite scope;
} user_function;

/* Opens the composite, and checks the arguments. False after an error; end it in either case. */
bool function_begin(user_function *f, const char *name, tn_tensor *const *inputs, size_t count,
                    tn_tensor_fn callback, void *user);
tn_tensor *function_end(user_function *f, tn_tensor *result);

/* The callback's result, or NULL after an error. */
tn_tensor *evaluate(const user_function *f);

/* Fills `outputs` with the Jacobians of `target`, from a tape that watches the inputs. */
bool find_jacobians(const user_function *f, tn_tape *tape, tn_tensor *target);

#endif
