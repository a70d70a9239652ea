/* What rules know of primitives beyond the public headers: their attributes, and internal ones. */
#ifndef RUNTIME_OPS_PRIMITIVES_H
#define RUNTIME_OPS_PRIMITIVES_H

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/clip.h"
#include "runtime/ops/hyperbolic.h"
#include "runtime/ops/nn.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/view.h"

#endif
