/* Convolution, for floating-point dtypes. Images are channels-last: [batch, height, width,
 * channels]. */
#ifndef TENON_CONVOLUTION_H
#define TENON_CONVOLUTION_H

#include "base.h"

TN_BEGIN_API

/* Each pair is {down, across}. No field is negative, and 0 takes the default:
 * (tn_convolution){.padding = {1, 1}, .groups = 8} */
typedef struct {
    int32_t stride[2];   /* from one window to the next; 1 by default */
    int32_t padding[2];  /* zeros on either side of the image */
    int32_t dilation[2]; /* from one tap of a window to the next; 1 by default */
    int32_t groups;      /* runs of channels that are convolved apart; 1 by default */
    /* Room for later versions. It must be zeros, as an initializer leaves it. */
    void *reserved[4];
} tn_convolution;

/* PyTorch's conv2d, which does not flip the weights. It takes x [batch, height, width, in], weights
 * [rows, columns, in / groups, out] and bias [out], and gives [batch, height', width', out], where
 *
 *     height' = floor((height + 2 padding - dilation (rows - 1) - 1) / stride) + 1
 *
 * and likewise across. At least one window must fit. The zeros of the padding multiply like any
 * others, so they make NaN of an infinite weight, and in the weights' gradient, of an infinite
 * gradient. The gradient of x, like a transposed convolution, has no such terms.
 *
 * Rounding errors scale with the magnitudes of the terms of each sum, here and in the gradients: a
 * pixel or a weight, however large, leaves alone the results that it has no part in.
 *
 * tn_permute(weights, TN_AXES(2, 3, 1, 0)) turns PyTorch's weights into these. Operands other than
 * contiguous f32 and f64 cost a copy.
 *
 * The weights may come from tn_pack, beside f32, f16 or bf16 images. That is faster for f32
 * weights, unless a group has few output channels. Those of 3 by 3 then take 25/9 of their size, as
 * they are also kept transformed for Winograd's algorithm. */
tn_tensor *tn_conv2d(tn_tensor *x, tn_tensor *weights, tn_tensor *bias, tn_convolution geometry);

/* PyTorch's conv_transpose2d: the transpose of tn_conv2d with these weights and this geometry, plus
 * a bias. It takes x [batch, height, width, in], weights [rows, columns, out / groups, in] and bias
 * [out], and gives [batch, height', width', out], where
 *
 *     height' = (height - 1) stride - 2 padding + dilation (rows - 1) + 1 + extra_rows
 *
 * and likewise across. The images have at least one pixel, and fewer than 2^31 each way. The extras
 * are PyTorch's output_padding, from 0 to below the stride. The same tn_permute converts its
 * weights.
 */
tn_tensor *tn_conv_transpose2d(tn_tensor *x, tn_tensor *weights, tn_tensor *bias,
                               tn_convolution geometry, int32_t extra_rows, int32_t extra_columns);

/* The same two for sequences [batch, length, channels], with weights that have one axis of taps. Of
 * each pair in the geometry, only the first number is read. tn_permute(weights, TN_AXES(2, 1, 0))
 * converts PyTorch's weights. */
tn_tensor *tn_conv1d(tn_tensor *x, tn_tensor *weights, tn_tensor *bias, tn_convolution geometry);
tn_tensor *tn_conv_transpose1d(tn_tensor *x, tn_tensor *weights, tn_tensor *bias,
                               tn_convolution geometry, int32_t extra);

TN_END_API

/* One stride and one padding for both axes: tn_conv2d(x, weights, bias, TN_CONVOLUTION(1, 1)).
 * It evaluates each argument twice. */
#ifdef __cplusplus
#define TN_CONVOLUTION(stride, padding)                                                            \
    (tn_convolution{{stride, stride}, {padding, padding}, {1, 1}, 1, {0}})
#else
#define TN_CONVOLUTION(stride, padding)                                                            \
    ((tn_convolution){{stride, stride}, {padding, padding}, {1, 1}, 1, {0}})
#endif

#endif
