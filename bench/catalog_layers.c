/* Layers, losses, clipping, and quantized or packed weights. */
#include "catalog.h"

static tn_tensor *clip_by_value(trial *t) {
    return tn_clip_by_value(t->in[0], tn_int(tn_dtype_of(t->in[0]) >= TN_F16 ? -1 : 0), tn_int(1));
}
static tn_tensor *clip_by_norm(trial *t) { return tn_clip_by_norm(t->in[0], tn_num(1), axes(t)); }
static tn_tensor *clip_by_average_norm(trial *t) {
    return tn_clip_by_average_norm(t->in[0], tn_num(1e-6));
}
static tn_tensor *quantize(trial *t) { return tn_quantize(t->in[0], TN_QU8, -8, 8); }
static tn_tensor *quantized_relu_x(trial *t) {
    return tn_quantized_relu_x(t->in[0], 6, t->dtype == TN_QI32 ? TN_QU8 : t->dtype);
}
static tn_tensor *fake_quantize(trial *t) { return tn_fake_quantize(t->in[0], TN_QU8, -8, 8); }
static tn_tensor *leaky_relu(trial *t) { return tn_leaky_relu(t->in[0], 0.01); }
static tn_tensor *softmax(trial *t) { return tn_softmax(t->in[0], one_axis(t)); }
static tn_tensor *log_softmax(trial *t) { return tn_log_softmax(t->in[0], one_axis(t)); }
static tn_tensor *dropout(trial *t) { return tn_dropout(t->in[0], 0.1, &t->rng); }
static tn_tensor *huber_loss(trial *t) { return tn_huber_loss(t->in[0], t->in[1], 1); }
static tn_tensor *layer_norm(trial *t) { return tn_layer_norm(t->in[0], t->in[1], t->in[2], 1e-5); }
static tn_tensor *rms_norm(trial *t) { return tn_rms_norm(t->in[0], t->in[1], 1e-5); }
static tn_tensor *batch_norm(trial *t) {
    return tn_batch_norm(t->in[0], t->in[1], t->in[2], t->in[3], t->in[4], 0.1, 1e-5);
}
static tn_tensor *batch_norm_inference(trial *t) {
    return tn_batch_norm_inference(t->in[0], t->in[1], t->in[2], t->in[3], t->in[4], 1e-5);
}
static tn_tensor *group_norm(trial *t) {
    return tn_group_norm(t->in[0], 1, t->in[1], t->in[2], 1e-5);
}
static tn_tensor *cross_entropy_with(trial *t) {
    return tn_cross_entropy_with(t->in[0], t->in[1],
                                 (tn_cross_entropy_options){.label_smoothing = 0.1});
}
/* Of x, the two matrices and a bias for both. */
static tn_recurrent_weights recurrent_weights(const trial *t) {
    return (tn_recurrent_weights){t->in[1], t->in[2], t->in[3], t->in[3]};
}
static tn_tensor *lstm(trial *t) { return tn_lstm(t->in[0], recurrent_weights(t), NULL, NULL); }
static tn_tensor *gru(trial *t) { return tn_gru(t->in[0], recurrent_weights(t), NULL); }
static tn_tensor *attention(trial *t) { return tn_attention(t->in[0], t->in[1], t->in[2], 0); }
static tn_tensor *attention_with(trial *t) {
    return tn_attention_with(t->in[0], t->in[1], t->in[2],
                             (tn_attention_options){.causal_from_end = true});
}
static tn_tensor *rotary_embedding(trial *t) {
    return tn_rotary_embedding(t->in[0], t->in[1], t->in[2], TN_ROTARY_HALVES);
}
static tn_tensor *sample(trial *t) { return tn_sample(&t->rng, t->in[0], 0.8, 0, 0.9); }
static tn_tensor *causal_attention(trial *t) {
    return tn_attention(t->in[0], t->in[1], t->in[2], TN_CAUSAL);
}
/* Padded to keep the images' size, in as many groups as the weights imply. */
static tn_tensor *conv2d(trial *t) {
    const tn_shape x = tn_shape_of(t->in[0]), weights = tn_shape_of(t->in[1]);
    tn_convolution geometry = {0};
    if (x.rank == 4 && weights.rank == 4 && weights.dims[2]) {
        for (int i = 0; i < 2; i++) geometry.padding[i] = (int32_t)(weights.dims[i] / 2);
        geometry.groups = (int32_t)(x.dims[3] / weights.dims[2]);
    }
    return tn_conv2d(t->in[0], t->in[1], t->in[2], geometry);
}
static tn_tensor *conv1d(trial *t) {
    return tn_conv1d(t->in[0], t->in[1], t->in[2], TN_CONVOLUTION(1, 0));
}
static tn_tensor *conv_transpose1d(trial *t) {
    return tn_conv_transpose1d(t->in[0], t->in[1], t->in[2], TN_CONVOLUTION(2, 0), 0);
}
static tn_tensor *conv_transpose2d(trial *t) {
    return tn_conv_transpose2d(t->in[0], t->in[1], t->in[2], TN_CONVOLUTION(2, 0), 0, 0);
}
/* To twice the height and width. */
static tn_tensor *resize2d(trial *t) {
    const tn_shape x = tn_shape_of(t->in[0]);
    return tn_resize2d(t->in[0], 2 * x.dims[1], 2 * x.dims[2], TN_RESIZE_LINEAR);
}
static tn_tensor *max_pool2d(trial *t) { return tn_max_pool2d(t->in[0], TN_POOLING(2)); }
static tn_tensor *average_pool2d(trial *t) { return tn_average_pool2d(t->in[0], TN_POOLING(2)); }
/* Stands for all the outputs with the first, and counts the others' bytes itself. */
static tn_tensor *clip_by_global_norm(trial *t) {
    tn_tensor *outputs[MAX_TENSORS];
    tn_clip_by_global_norm(t->in, t->count, tn_num(1), outputs);
    t->written_bytes = t->read_bytes;
    return outputs[0];
}
/* The first call packs the second operand, so that later ones time the product alone. */
static tn_tensor *times_packed(trial *t, tn_packing packing) {
    if (tn_layout_of(t->in[1]) == TN_PACKED) return tn_matmul(t->in[0], t->in[1]);
    tn_tensor *packed = tn_pack(t->in[1], packing);
    if (packed) t->in[1] = tn_keep(packed);
    return tn_matmul(t->in[0], packed);
}
static tn_tensor *matmul_packed(trial *t) { return times_packed(t, TN_PACK_EXACT); }
static tn_tensor *matmul_8_bits(trial *t) { return times_packed(t, TN_PACK_8_BITS); }
static tn_tensor *matmul_4_bits(trial *t) { return times_packed(t, TN_PACK_4_BITS); }
static tn_tensor *pack(trial *t) { return tn_pack(t->in[0], TN_PACK_8_BITS); }
static tn_tensor *rotary_angles(trial *t) {
    return tn_rotary_angles(tn_dim(t->in[0], 0), tn_dim(t->in[0], -1), 10000);
}
static tn_tensor *clip_by_given_norm(trial *t) {
    tn_tensor *outputs[MAX_TENSORS];
    tn_clip_by_given_norm(t->in, t->count, tn_num(1), tn_num(2), outputs);
    t->written_bytes = t->read_bytes;
    return outputs[0];
}
static tn_tensor *quantized_linear(trial *t) {
    return tn_quantized_linear(t->in[0], t->in[1], tn_dequantize(t->in[2]));
}
/* The first call packs the operand. */
static tn_tensor *packed_operand(trial *t) {
    if (tn_layout_of(t->in[0]) == TN_DENSE) t->in[0] = tn_keep(tn_pack(t->in[0], TN_PACK_8_BITS));
    return t->in[0];
}
static tn_tensor *codes_of(trial *t) { return tn_codes_of(packed_operand(t)); }
static tn_tensor *scales_of(trial *t) { return tn_scales_of(packed_operand(t)); }
static tn_tensor *from_codes(trial *t) {
    if (!t->in[1]) {
        t->in[1] = tn_keep(codes_of(t));
        t->in[2] = tn_keep(scales_of(t));
    }
    return tn_from_codes(TN_PACK_8_BITS, tn_dim(t->in[0], 0), t->in[1], t->in[2]);
}

const catalog_op layer_ops[] = {
    {PUBLIC(unary, relu), .operands = "x"},
    {PUBLIC(unary, relu6), .operands = "x"},
    {PUBLIC(unary, gelu), .operands = "x"},
    {PUBLIC(unary, gelu_tanh), .operands = "x"},
    {PUBLIC(unary, silu), .operands = "x"},
    {PUBLIC(unary, softplus), .operands = "x"},
    {PUBLIC(unary, dequantize), .operands = "x"},
    {PUBLIC(binary, mean_squared_error), .operands = "xx"},
    {PUBLIC(binary, cross_entropy), .operands = "xl"},
    {PUBLIC(binary, binary_cross_entropy), .operands = "xu"},
    {PUBLIC(list, global_norm), .operands = "x*"},
    {WRAPPED(pack), .operands = "x"},
    {WRAPPED(matmul_packed), .operands = "xx", .is_product = true},
    {WRAPPED(matmul_8_bits), .operands = "xx", .is_product = true},
    {WRAPPED(matmul_4_bits), .operands = "xx", .is_product = true},
    {PUBLIC(binary, quantized_matmul), .operands = "xx", .is_product = true},
    {WRAPPED(clip_by_value), .operands = "x"},
    {WRAPPED(clip_by_norm), .operands = "x", .reads_twice = true},
    {WRAPPED(clip_by_average_norm), .operands = "x", .reads_twice = true},
    {WRAPPED(clip_by_global_norm), .operands = "x*", .reads_twice = true},
    {WRAPPED(quantize), .operands = "x"},
    {WRAPPED(fake_quantize), .operands = "x"},
    {WRAPPED(leaky_relu), .operands = "x"},
    {WRAPPED(softmax), .operands = "x"},
    {WRAPPED(log_softmax), .operands = "x"},
    {WRAPPED(dropout), .operands = "x"},
    {WRAPPED(huber_loss), .operands = "xx"},
    {WRAPPED(layer_norm), .operands = "xxx"},
    {WRAPPED(rms_norm), .operands = "xx"},
    {WRAPPED(batch_norm), .operands = "xxxxp"},
    {WRAPPED(batch_norm_inference), .operands = "xxxxp"},
    {WRAPPED(conv2d), .operands = "xxx"},
    {WRAPPED(conv1d), .operands = "xxx"},
    {WRAPPED(conv_transpose1d), .operands = "xxx"},
    {WRAPPED(conv_transpose2d), .operands = "xxx"},
    {WRAPPED(resize2d), .operands = "x"},
    {WRAPPED(max_pool2d), .operands = "x"},
    {WRAPPED(average_pool2d), .operands = "x"},
    {WRAPPED(group_norm), .operands = "xxx", .reads_twice = true},
    {WRAPPED(cross_entropy_with), .operands = "xl"},
    {WRAPPED(lstm), .operands = "xxxx"},
    {WRAPPED(gru), .operands = "xxxx"},
    {WRAPPED(attention), .operands = "xxx"},
    {WRAPPED(attention_with), .operands = "xxx"},
    {WRAPPED(rotary_embedding), .operands = "xxx"},
    {WRAPPED(sample), .operands = "x"},
    {WRAPPED(causal_attention), .operands = "xxx"},
    {WRAPPED(quantized_relu_x), .operands = "x"},
    {WRAPPED(rotary_angles), .operands = "x"},
    {WRAPPED(clip_by_given_norm), .operands = "x*"},
    {WRAPPED(quantized_linear), .operands = "xxx", .is_product = true},
    {WRAPPED(codes_of), .operands = "x"},
    {WRAPPED(scales_of), .operands = "x"},
    {WRAPPED(from_codes), .operands = "x"},
    {0},
};
