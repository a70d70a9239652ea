/* The geometry that convolution and pooling share. */
#ifndef RUNTIME_ENGINES_SLIDING_WINDOWS_H
#define RUNTIME_ENGINES_SLIDING_WINDOWS_H

#include "kernels/kernels.h"
#include "runtime/base/dims.h"

/* The axes of a batch of images, and of a convolution's weights. */
enum { IMAGE_BATCH, IMAGE_HEIGHT, IMAGE_WIDTH, IMAGE_CHANNELS, IMAGE_RANK };
enum { WEIGHT_ROWS, WEIGHT_COLUMNS, WEIGHT_INPUTS, WEIGHT_OUTPUTS };

/* Fails unless the shape has the rank of a batch of images. */
tn_status check_images(const char *function, const tn_shape *shape);

/* Fails for a negative number in a geometry's field. */
tn_status check_pair(const char *function, const char *field, const int32_t pair[2]);

/* `axis` with its count, which is 0 if no window fits. */
window_axis count_windows(window_axis axis, bool ceil_mode);

/* Fails unless a window fits each way. */
tn_status check_windows(const char *function, const tn_shape *images, window_axis down,
                        window_axis across);

#endif
