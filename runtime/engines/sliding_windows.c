#include "runtime/engines/sliding_windows.h"

#include <inttypes.h>

#include "runtime/base/error.h"

tn_status check_images(const char *function, const tn_shape *shape) {
    if (shape->rank == IMAGE_RANK) return TN_OK;
    return fail(function, TN_ERROR_SHAPE, "%s: images are [batch, height, width, channels]",
                SHAPE_TEXT(*shape));
}

tn_status check_pair(const char *function, const char *field, const int32_t pair[2]) {
    if (pair[0] >= 0 && pair[1] >= 0) return TN_OK;
    return fail(function, TN_ERROR_ARGUMENT, "the %s {%d, %d} is negative", field, pair[0],
                pair[1]);
}

window_axis count_windows(window_axis axis, bool ceil_mode) {
    axis.count = 0;
    int64_t last_tap;
    if (__builtin_mul_overflow(axis.taps - 1, axis.dilation, &last_tap)) return axis;
    /* A size is below 2^62, and the rest below 2^31. */
    const int64_t slack =
        axis.size + 2 * axis.padding + (ceil_mode ? axis.stride - 1 : 0) - 1 - last_tap;
    if (slack >= 0) axis.count = slack / axis.stride + 1;
    if (ceil_mode && (axis.count - 1) * axis.stride >= axis.size + axis.padding) axis.count--;
    return axis;
}

tn_status check_windows(const char *function, const tn_shape *images, window_axis down,
                        window_axis across) {
    if (down.count && across.count) return TN_OK;
    return fail(function, TN_ERROR_SHAPE,
                "a %" PRId64 " by %" PRId64 " window with dilation {%d, %d} does not fit in %s "
                "with padding {%d, %d}; images are [batch, height, width, channels]",
                down.taps, across.taps, (int)down.dilation, (int)across.dilation,
                SHAPE_TEXT(*images), (int)down.padding, (int)across.padding);
}
