#include "resnet.h"

enum { STEM_CHANNELS = 64, CLASSES = 1000 };

static layer load_folded(const model_folder *f, const char *convolution, const char *norm,
                         int64_t side, int64_t inputs, int64_t outputs) {
    tn_scope scope = tn_scope_begin();
    const layer affine = load_layer_norm(f, norm, outputs);
    tn_tensor *mean = load_f32(f, norm, "running_mean", TN_SHAPE(outputs));
    tn_tensor *variance = load_f32(f, norm, "running_var", TN_SHAPE(outputs));
    tn_tensor *scale = tn_divide(affine.weights, tn_sqrt(tn_add(variance, tn_num(1e-5))));
    tn_tensor *weights = load_f32(f, convolution, "weight", TN_SHAPE(outputs, inputs, side, side));
    weights = tn_multiply(tn_permute(weights, TN_AXES(2, 3, 1, 0)), scale);
    const layer folded = {tn_keep(tn_pack(weights, TN_PACK_EXACT)),
                          tn_keep(tn_subtract(affine.bias, tn_multiply(mean, scale)))};
    tn_scope_end(scope);
    return folded;
}

bool resnet_load(resnet *m, const char *folder) {
    model_folder f;
    if (!folder_open(&f, folder, NULL)) return folder_close(&f);
    *m = (resnet){.stem = load_folded(&f, "conv1", "bn1", 7, 3, STEM_CHANNELS)};
    m->classifier =
        load_linear(&f, &(linear_module){"fc", CLASSES}, 1, 8 * STEM_CHANNELS, TN_PACK_EXACT);
    for (int i = 0, inputs = STEM_CHANNELS; i < RESNET_BLOCKS; i++) {
        const int outputs = STEM_CHANNELS << i / 2;
        resnet_block *b = &m->blocks[i];
        set_prefix(&f, "layer%d.%d.", 1 + i / 2, i % 2);
        b->first = load_folded(&f, "conv1", "bn1", 3, inputs, outputs);
        b->second = load_folded(&f, "conv2", "bn2", 3, outputs, outputs);
        if (inputs != outputs)
            b->shortcut = load_folded(&f, "downsample.0", "downsample.1", 1, inputs, outputs);
        inputs = outputs;
    }
    return folder_close(&f);
}

static tn_tensor *convolve(layer l, tn_tensor *x, int32_t stride) {
    const int32_t padding = (int32_t)tn_dim(l.weights, 0) / 2;
    return tn_conv2d(x, l.weights, l.bias, TN_CONVOLUTION(stride, padding));
}

tn_tensor *resnet_logits(const resnet *m, tn_tensor *images) {
    const tn_pooling halving = {.size = {3, 3}, .stride = {2, 2}, .padding = {1, 1}};
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *x = tn_keep(tn_max_pool2d(tn_relu(convolve(m->stem, images, 2)), halving));
    tn_scope_end(scope);
    for (const resnet_block *b = m->blocks; b < m->blocks + RESNET_BLOCKS; b++) {
        const bool halves = b->shortcut.weights;
        scope = tn_scope_begin_fused();
        tn_tensor *skipped = halves ? convolve(b->shortcut, x, 2) : x;
        tn_tensor *y = convolve(b->second, tn_relu(convolve(b->first, x, 1 + halves)), 1);
        y = tn_keep(tn_relu(tn_add(y, skipped)));
        tn_release(x);
        tn_scope_end(scope);
        x = y;
    }
    return linear(m->classifier, tn_mean(x, TN_AXES(1, 2), 0));
}
