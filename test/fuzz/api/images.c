/* Steps for convolution, pooling and resizing. */
#include "api.h"

static int32_t field(unsigned usual_bound) {
    static const int32_t edges[] = {-1, INT32_MIN, 5, 40, 46341, 65536, 1 << 30, INT32_MAX};
    return rarely() ? PICK(edges) : (int32_t)below(usual_bound);
}

static void convolve_packed(tn_tensor *x, tn_tensor *weights, tn_tensor *bias,
                            tn_convolution geometry) {
    tn_tensor *packed = tn_pack(weights, TN_PACK_EXACT);
    check_outcome("pack", !packed);
    if (packed) MAKE(conv2d, x, packed, bias, geometry);
    tn_release(packed);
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
    const tn_shape backwards =
        TN_SHAPE(weights.dims[0], weights.dims[1], out / groups, size_along(x, -1));
    const tn_shape taps = TN_SHAPE(weights.dims[1], weights.dims[2], out);
    const tn_shape taps_backwards = TN_SHAPE(weights.dims[1], out / groups, size_along(x, -1));
    tn_tensor *bias = beside(x, TN_SHAPE(out));
    if (last_axes(x, TN_MAX_RANK).rank == 3 && below(2))
        MAKE(conv1d, x, beside(x, taps), bias, geometry);
    else if (last_axes(x, TN_MAX_RANK).rank == 3)
        MAKE(conv_transpose1d, x, beside(x, taps_backwards), bias, geometry, field(2));
    else if (below(2))
        MAKE(conv2d, x, beside(x, weights), bias, geometry);
    else if (below(2))
        convolve_packed(x, beside(x, weights), bias, geometry);
    else
        MAKE(conv_transpose2d, x, beside(x, backwards), bias, geometry, field(2), field(2));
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
    if (last_axes(x, TN_MAX_RANK).rank != 4 && below(4)) {
        MAKE(copy, fresh(dtype(), TN_SHAPE(1 + below(2), dimension(), dimension(), dimension())));
        x = held();
    }
    switch (below(5)) {
    case 0: MAKE(max_pool2d, x, pooling()); break;
    case 1: MAKE(average_pool2d, x, pooling()); break;
    case 2: MAKE(resize2d, x, field(20), field(20), (tn_resize_mode)field(3)); break;
    default: convolve(x);
    }
}
