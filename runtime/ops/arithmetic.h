/* Internal primitives of the arithmetic family. */
#ifndef RUNTIME_OPS_ARITHMETIC_H
#define RUNTIME_OPS_ARITHMETIC_H

#include "runtime/base/dims.h"

/* gradient * conj(derivative) and gradient / conj(divisor), but 0 wherever the gradient is 0, even
 * against an infinite or NaN factor. Every elementwise rule ends in one of these or a fused kin. */
tn_tensor *chain(tn_tensor *gradient, tn_tensor *derivative);
tn_tensor *chain_divide(tn_tensor *gradient, tn_tensor *divisor);

/* The gradient where x >= y and 0 elsewhere, and the other way round. */
tn_tensor *if_at_least(tn_tensor *gradient, tn_tensor *x, tn_tensor *y);
tn_tensor *unless_at_least(tn_tensor *gradient, tn_tensor *x, tn_tensor *y);

#endif
