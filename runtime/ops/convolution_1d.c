/* A sequence is an image of one row. */
#include "runtime/core/dispatch.h"

static tn_status check_sequences(const char *function, tn_tensor *x, tn_tensor *weights,
                                 const char *weight_layout) {
    tn_status status = check_dense(function, x);
    if (!status) status = check_dense(function, weights);
    if (status || (x->shape.rank == 3 && weights->shape.rank == 3)) return status;
    return fail(function, TN_ERROR_SHAPE, "%s by %s: the layouts are [batch, length, in] and %s",
                SHAPE_TEXT(x->shape), SHAPE_TEXT(weights->shape), weight_layout);
}

static tn_convolution along_rows(tn_convolution g) {
    int32_t *const pairs[] = {g.stride, g.padding, g.dilation};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        pairs[i][1] = pairs[i][0];
        pairs[i][0] = 0;
    }
    return g;
}

static tn_tensor *only_row(tn_tensor *images) {
    if (!images) return NULL;
    const int64_t *dims = images->shape.dims;
    return tn_reshape(images, TN_SHAPE(dims[0], dims[2], dims[3]));
}

tn_tensor *tn_conv1d(tn_tensor *x, tn_tensor *weights, tn_tensor *bias, tn_convolution geometry) {
    if (check_sequences("conv1d", x, weights, "[taps, in / groups, out]")) return NULL;
    composite c;
    composite_begin(&c, "conv1d");
    tn_tensor *y =
        tn_conv2d(tn_expand_dims(x, 1), tn_expand_dims(weights, 0), bias, along_rows(geometry));
    return composite_end(&c, only_row(y));
}

tn_tensor *tn_conv_transpose1d(tn_tensor *x, tn_tensor *weights, tn_tensor *bias,
                               tn_convolution geometry, int32_t extra) {
    if (check_sequences("conv_transpose1d", x, weights, "[taps, out / groups, in]")) return NULL;
    composite c;
    composite_begin(&c, "conv_transpose1d");
    tn_tensor *y = tn_conv_transpose2d(tn_expand_dims(x, 1), tn_expand_dims(weights, 0), bias,
                                       along_rows(geometry), 0, extra);
    return composite_end(&c, only_row(y));
}
