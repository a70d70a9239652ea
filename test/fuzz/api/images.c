/* Steps for convolution and pooling. */
#include "api.h"

static int32_t field(unsigned usual_bound) {
    static const int32_t edges[] = {-1, INT32_MIN, 5, 40, 46341, 65536, 1 << 30, INT32_MAX};
    return rarely() ? PICK(edges) : (int32_t)below(usual_bound);
}

static void convolve(tn_tensor *x) {
    const tn_convolution geometry = {.stride = {field(3), field(3)},
                                     .padding = {field(3), field(3)},
                                     .dilation = {field(3), field(3)},
                                     .groups = field(4)};
    const int64_t groups = geometry.groups > 0 ? geometry.groups : 1;
    const int64_t out = rarely() ? dimension() : groups * below(24);
    const tn_shape weights = TN_SHAPE(1 + below(3), rarely() ? dimension() : 1 + below(3),
                                      size_along(x, -1) / groups, out);
    MAKE(conv2d, x, beside(x, weights), beside(x, TN_SHAPE(out)), geometry);
}

static tn_pooling pooling(void) {
    return (tn_pooling){.size = {field(5), field(5)},
                        .stride = {field(3), field(3)},
                        .padding = {field(2), field(2)},
                        .dilation = {field(3), field(2)},
                        .ceil_mode = below(2),
                        .exclude_padding = below(2)};
}

void step_image(tn_tensor *x) {
    if (last_axes(x, TN_MAX_RANK).rank != 4 && !rarely()) {
        MAKE(copy, fresh(dtype(), TN_SHAPE(1 + below(2), dimension(), dimension(), dimension())));
        x = held();
    }
    switch (below(4)) {
    case 0: MAKE(max_pool2d, x, pooling()); break;
    case 1: MAKE(average_pool2d, x, pooling()); break;
    default: convolve(x);
    }
}
