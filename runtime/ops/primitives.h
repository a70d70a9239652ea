/* What rules know of primitives beyond the public headers: their attributes, and internal ones. */
#ifndef RUNTIME_OPS_PRIMITIVES_H
#define RUNTIME_OPS_PRIMITIVES_H

#include "runtime/ops/activation.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/attention.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/clip.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/custom.h"
#include "runtime/ops/exponential.h"
#include "runtime/ops/histogram.h"
#include "runtime/ops/hyperbolic.h"
#include "runtime/ops/index.h"
#include "runtime/ops/join.h"
#include "runtime/ops/loss.h"
#include "runtime/ops/matrix.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pooling.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/scan.h"
#include "runtime/ops/segment.h"
#include "runtime/ops/sort.h"
#include "runtime/ops/sparse.h"
#include "runtime/ops/special.h"
#include "runtime/ops/trigonometric.h"
#include "runtime/ops/view.h"

#endif
