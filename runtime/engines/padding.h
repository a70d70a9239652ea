/* Padding short rows with a constant. */
#ifndef RUNTIME_ENGINES_PADDING_H
#define RUNTIME_ENGINES_PADDING_H

#include "runtime/core/tensor.h"

/* Copies `x`, which is not empty, into `result` at the position `before`, and fills the borders of
 * the last axes with `constant`. Returns the first such axis, or the rank if it did nothing. */
int try_pad_rows(const tn_tensor *x, const tn_shape *before, const void *constant,
                 tn_tensor *result, int workers);

#endif
