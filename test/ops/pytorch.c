/* Layers and losses against PyTorch, which computed every expected number here, in f64. */
#include "test/ops/wave.h"

static tn_tensor *wave_like(tn_tensor *x, int phase) {
    return wave(tn_dtype_of(x), tn_shape_of(x), phase);
}
static tn_tensor *row(tn_tensor *x, int phase) { return wave(tn_dtype_of(x), TN_SHAPE(4), phase); }

static tn_tensor *projected(tn_tensor *x, int phase) {
    return tn_sum(tn_multiply(x, wave_like(x, phase)), TN_ALL_AXES, 0);
}

static tn_tensor *softmax(tn_tensor *x) { return tn_softmax(x, 1); }
static tn_tensor *log_softmax(tn_tensor *x) { return tn_log_softmax(x, -1); }
static tn_tensor *leaky_relu(tn_tensor *x) { return tn_leaky_relu(x, 0.1); }
static tn_tensor *relu6(tn_tensor *x) { return tn_relu6(tn_square(x)); }
static tn_tensor *layer_norm(tn_tensor *x) { return tn_layer_norm(x, row(x, 1), row(x, 2), 0.01); }
static tn_tensor *rms_norm(tn_tensor *x) { return tn_rms_norm(x, row(x, 1), 0.01); }
static tn_tensor *batch_norm(tn_tensor *x) {
    return tn_batch_norm(x, row(x, 1), row(x, 2), row(x, 2), row(x, 1), 0.1, 0.01);
}
static tn_tensor *batch_norm_inference(tn_tensor *x) {
    return tn_batch_norm_inference(x, row(x, 1), row(x, 2), row(x, 2), tn_square(row(x, 1)), 0.01);
}
static tn_tensor *attention(tn_tensor *x) {
    return tn_attention(x, wave_like(x, 3), wave_like(x, 4), 0);
}
static tn_tensor *causal_attention(tn_tensor *x) {
    return tn_attention(tn_slice(x, 1, 0, 2, 1), wave_like(x, 3), wave_like(x, 4), TN_CAUSAL);
}
static tn_tensor *binary_cross_entropy(tn_tensor *x) {
    return tn_binary_cross_entropy(x, tn_sigmoid(wave_like(x, 3)));
}
static tn_tensor *huber_loss(tn_tensor *x) { return tn_huber_loss(x, wave_like(x, 4), 1.5); }

/* The projection of the result, then that of its gradient, and so on. */
static const struct {
    tn_tensor *(*function)(tn_tensor *x);
    double projections[3];
} recorded[] = {
    {softmax, {0.687590671346, 1.89464092278, 0.395120072396}},
    {log_softmax, {36.6049600655, 63.017237744, -0.363002799877}},
    {tn_gelu, {16.3711995453, 29.0444494276, 5.68419738897}},
    {tn_gelu_tanh, {16.3714122617, 29.0420544029, 5.66988459905}},
    {tn_silu, {16.2858277538, 29.7363370039, 3.23183671816}},
    {tn_softplus, {14.3772341748, 29.785977834, 1.90742807549}},
    {leaky_relu, {17.6868573643, 29.5900435222, 0}},
    {relu6, {5.23368683862, -1.90066354138, 6.53344631844}},
    {layer_norm, {-38.6943670918, 0.971984685578, 0.761335662149}},
    {rms_norm, {1.65712006711, 1.30934812287, 2.25980575698}},
    {batch_norm, {-21.8248949609, -10.0768508329, 2.3590619372}},
    {batch_norm_inference, {-32.5642879473, 0.198133567266, 0}},
    {attention, {29.8131935644, 7.29663609683, -1.47706333775}},
    {causal_attention, {41.0565760599, -0.639909348203, 1.95506466383}},
    {binary_cross_entropy, {-5.46265172894, -4.25302970263, -0.283934090917}},
    {huber_loss, {-11.9549301039, -6.17540181511, 0.621424590723}},
};

LOOP_TEST(values_and_two_derivatives_match, COUNT_OF(recorded)) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        tn_tensor *x = wave(dtype, TN_SHAPE(2, 3, 4), 0);
        tn_tape *tapes[] = {tn_tape_begin(&x, 1), tn_tape_begin(&x, 1)};
        tn_tensor *y = recorded[_i].function(x);
        for (int order = 0; order < 3; order++) {
            tn_tensor *projection = projected(y, 5 + order);
            EXPECT_NEAR(projection, dtype == TN_F32 ? 1e-4 : 1e-9, recorded[_i].projections[order]);
            if (order < 2) EXPECT_OK(tn_gradients(tapes[order], projection, &y, 1));
        }
    }
}

TEST(running_statistics_match) {
    tn_tensor *x = wave(TN_F64, TN_SHAPE(2, 3, 4), 0);
    tn_tensor *mean = row(x, 2), *variance = tn_square(row(x, 1));
    ck_assert_ptr_nonnull(tn_batch_norm(x, row(x, 1), row(x, 2), mean, variance, 0.1, 0.01));
    EXPECT_NEAR(mean, 1e-9, 2.64317424312, -1.401409986, -2.28204632123, 1.98946819444);
    EXPECT_NEAR(variance, 1e-9, 5.8572350606, 2.00221592025, 7.4233038319, 0.796126982653);
}
