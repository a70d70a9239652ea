/* Internal primitives of the index family. */
#ifndef RUNTIME_OPS_INDEX_H
#define RUNTIME_OPS_INDEX_H

#include "runtime/base/dims.h"

/* tn_gather along axis 0, where a negative index gives zeros: the adjoint of a segment sum. */
tn_tensor *gather_or_zero(tn_tensor *x, tn_tensor *indices);

#endif
