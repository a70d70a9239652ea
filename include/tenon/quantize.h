/* Quantized tensors: integer codes from Qmin to Qmax that stand for a float range [min, max]. This
 * is TensorFlow's MIN_FIRST encoding. In f64, with R rounding halves away from zero:
 *
 *   scale = (Qmax - Qmin) / f32(max - min)            zero = Qmin - R(min * scale)
 *   code(v) = clamp(R(v * scale) + zero, Qmin, Qmax)  value(q) = (q - zero) / scale
 *
 * max - min must be positive and finite in f32, or the call fails with TN_ERROR_RANGE. No gradient
 * passes through a quantized tensor. */
#ifndef TENON_QUANTIZE_H
#define TENON_QUANTIZE_H

#include "dims.h"
#include "dtype.h"
#include "error.h"

TN_BEGIN_API

/* Copies row-major codes of a quantized dtype. */
tn_tensor *tn_from_quantized(tn_dtype dtype, tn_shape shape, const void *codes, float min,
                             float max);

/* The range of a quantized tensor. On failure, `min` and `max` stay as they are. */
tn_status tn_quantized_range(tn_tensor *x, float *min, float *max);

/* code(x) of a floating-point tensor. NaN quantizes like 0. */
tn_tensor *tn_quantize(tn_tensor *x, tn_dtype dtype, float min, float max);

/* value(x), rounded to f32. */
tn_tensor *tn_dequantize(tn_tensor *x);

/* tn_dequantize(tn_quantize(x, dtype, min, max)) in the dtype of x, for training a model that is to
 * be quantized. The gradient passes straight through where x is in [min, max], and is 0 outside. */
tn_tensor *tn_fake_quantize(tn_tensor *x, tn_dtype dtype, float min, float max);

/* min(max(features, 0), max_value), for a positive and finite `max_value`. Into the features' own
 * dtype, it clamps the codes to [code(0), code(max_value)] and keeps the range. Into another, or if
 * the range lies wholly outside [0, max_value], it requantizes onto [0, max_value]. */
tn_tensor *tn_quantized_relu_x(tn_tensor *features, float max_value, tn_dtype dtype);

/* [..., k] by [k, n] gives qi32 [..., n]. Each operand is qu8 or qi8, with a range of its own. A
 * code of the result is the exact sum of (a - zero_a)(b - zero_b), plus the result's own zero,
 * which is 0 or -1. Its range is symmetric, with the scale scale_a * scale_b as nearly as f32
 * allows.
 *
 * With A and B the largest |code - zero| that the operands' ranges allow, the call fails with
 * TN_ERROR_RANGE unless A and B are below 2^15, k A B is below 2^31, and the result's range is a
 * normal f32. Where both ranges hold 0, any k up to 33025 passes. */
tn_tensor *tn_quantized_matmul(tn_tensor *a, tn_tensor *b);

/* tn_quantized_matmul plus an f32 `bias` of shape [n], which is rounded to the result's scale. It
 * must be finite, and k A B plus its size in codes must be below 2^31. */
tn_tensor *tn_quantized_linear(tn_tensor *x, tn_tensor *weights, tn_tensor *bias);

TN_END_API

#endif
