/* Derivatives of a whole function. It is a callback as in custom.h, from `count` inputs, one or
 * more, to one result, all of floating-point or complex dtypes. It gets stand-ins for the inputs,
 * and only what it computes from those counts: anything that it reaches through `user` is held
 * constant. Open tapes record the first three, so their results have gradients too. An output array
 * receives a new tensor for each input, or NULLs on failure unless it is also an input array. */
#ifndef TENON_DERIVATIVE_H
#define TENON_DERIVATIVE_H

#include "custom.h"
#include "error.h"

TN_BEGIN_API

/* The gradient of each element of the result, at one backward pass for each. A Jacobian has its
 * input's dtype, and the result's dimensions followed by the input's. As with every gradient, a
 * holomorphic function gives the conjugate of its derivative. */
tn_status tn_jacobian(tn_tensor *const *inputs, size_t count, tn_tensor_fn function, void *user,
                      tn_tensor **jacobians);

/* The Jacobian-vector product: the derivative of the result as the inputs move along `vectors`,
 * which have their shapes and dtypes. It differentiates a backward pass. */
tn_tensor *tn_jvp(tn_tensor *const *inputs, tn_tensor *const *vectors, size_t count,
                  tn_tensor_fn function, void *user);

/* The Hessian-vector product: likewise the derivative of each gradient of the result's sum, without
 * forming the Hessian. */
tn_status tn_hvp(tn_tensor *const *inputs, tn_tensor *const *vectors, size_t count,
                 tn_tensor_fn function, void *user, tn_tensor **products);

/* Compares every entry of the Jacobians with central differences, real and imaginary parts apart.
 * Two values a and b agree if |a - b| <= tolerance * max(1, |a|, |b|); 1e-6 suits f64 and 1e-2 f32.
 * Otherwise it fails with TN_ERROR_RANGE, and the message has the worst entry and both values.
 * The half types are refused. It is for small inputs: it holds the whole Jacobians, and calls the
 * function twice for each real number in the inputs. */
tn_status tn_check_gradients(tn_tensor *const *inputs, size_t count, tn_tensor_fn function,
                             void *user, double tolerance);

TN_END_API

#endif
