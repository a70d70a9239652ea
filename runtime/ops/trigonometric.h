/* Internal primitives of the trigonometric family. */
#ifndef RUNTIME_OPS_TRIGONOMETRIC_H
#define RUNTIME_OPS_TRIGONOMETRIC_H

#include "runtime/base/dims.h"

/* The principal root of x^2 + y^2, without overflow or underflow on the way. */
tn_tensor *hypotenuse(tn_tensor *x, tn_tensor *y);

#endif
