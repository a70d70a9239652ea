/* Resizing, for floating-point dtypes. Images are channels-last: [batch, height, width, channels].
 */
#ifndef TENON_RESIZE_H
#define TENON_RESIZE_H

#include "base.h"

TN_BEGIN_API

/* PyTorch's nearest-exact, bilinear and bicubic (Keys's kernel with a = -0.75), without
 * align_corners or antialiasing. */
typedef enum { TN_RESIZE_NEAREST = 0, TN_RESIZE_LINEAR = 1, TN_RESIZE_CUBIC = 2 } tn_resize_mode;

/* Gives [batch, height, width, channels]. Both images have 1 to 2^31 - 1 pixels each way. Pixels
 * are squares with their values at their centres, and those on the edge repeat beyond it. Of two
 * nearest pixels, the later is taken. A pixel whose weight is 0 is not read, so resizing to the
 * same size copies, infinities and all. */
tn_tensor *tn_resize2d(tn_tensor *x, int64_t height, int64_t width, tn_resize_mode mode);

TN_END_API

#endif
