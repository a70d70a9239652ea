/* Pooling, for floating-point dtypes. Images are channels-last: [batch, height, width, channels].
 */
#ifndef TENON_POOLING_H
#define TENON_POOLING_H

#include "base.h"

TN_BEGIN_API

/* Each pair is {down, across}. No field is negative, and but for the size, 0 takes the default:
 * (tn_pooling){.size = {2, 2}}
 *
 * Windows are counted as in tn_conv2d. At least one must fit, and the image may not be empty. */
typedef struct {
    int32_t size[2];      /* the taps of a window, fewer than 2^31 in all */
    int32_t stride[2];    /* from one window to the next; the size by default */
    int32_t padding[2];   /* on either side of the image; at most half the size */
    int32_t dilation[2];  /* from one tap to the next; 1 by default, and always for averages */
    bool ceil_mode;       /* round the count up, if the last window then starts inside the image */
    bool exclude_padding; /* leave the padding out of an average's divisor */
    /* Room for later versions. It must be zeros, as an initializer leaves it. */
    void *reserved[4];
} tn_pooling;

/* The largest element of each window, as in PyTorch's max_pool2d. NaN wins and padding never does;
 * a window of padding alone gives -inf. The whole gradient goes to one element: in row-major order,
 * the last NaN, or else the first of the largest. */
tn_tensor *tn_max_pool2d(tn_tensor *x, tn_pooling geometry);

/* The mean of each window, as in PyTorch's avg_pool2d. Padding counts as zeros, unless it is
 * excluded. What ceil_mode lets hang over the padding never counts. A mean of finite
 * elements is finite. */
tn_tensor *tn_average_pool2d(tn_tensor *x, tn_pooling geometry);

TN_END_API

/* Square windows, side by side: tn_max_pool2d(x, TN_POOLING(2)). It evaluates `size` twice. */
#ifdef __cplusplus
#define TN_POOLING(size) (tn_pooling{{size, size}, {0, 0}, {0, 0}, {0, 0}, false, false, {0}})
#else
#define TN_POOLING(size) ((tn_pooling){{size, size}, {0, 0}, {0, 0}, {0, 0}, false, false, {0}})
#endif

#endif
