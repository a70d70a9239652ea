/* Tenon: an eager tensor runtime with SIMD kernels and reverse-mode gradients. */
#ifndef TENON_H
#define TENON_H

#include "tenon/arithmetic.h"
#include "tenon/base.h"
#include "tenon/cast.h"
#include "tenon/clip.h"
#include "tenon/compare.h"
#include "tenon/complex.h"
#include "tenon/cpu.h"
#include "tenon/dims.h"
#include "tenon/dtype.h"
#include "tenon/error.h"
#include "tenon/exponential.h"
#include "tenon/hyperbolic.h"
#include "tenon/index.h"
#include "tenon/matmul.h"
#include "tenon/memory.h"
#include "tenon/nn.h"
#include "tenon/optimizer.h"
#include "tenon/print.h"
#include "tenon/random.h"
#include "tenon/reduce.h"
#include "tenon/scope.h"
#include "tenon/shape.h"
#include "tenon/tape.h"
#include "tenon/tensor.h"
#include "tenon/trigonometric.h"
#include "tenon/view.h"

#endif
