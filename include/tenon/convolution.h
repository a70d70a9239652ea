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
 * others, so an infinite weight makes NaN there.
 *
 * Large 3 by 3 convolutions at stride 1 may use Winograd's algorithm, except in f64. Its rounding
 * errors scale with a window's largest pixel times its largest weight, even where those two do not
 * meet. If a result is not finite, the plain sums are taken instead.
 *
 * tn_permute(weights, TN_AXES(2, 3, 1, 0)) turns PyTorch's weights into these. Operands other than
 * contiguous f32 and f64 cost a copy. */
tn_tensor *tn_conv2d(tn_tensor *x, tn_tensor *weights, tn_tensor *bias, tn_convolution geometry);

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
