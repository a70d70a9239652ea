/* Convolution and pooling against PyTorch, which computed every expected number here, in f64. */
#include "test/ops/wave.h"

/* The sum of the tensors' mean squares, each weighted by a wave. */
static tn_tensor *projected(tn_tensor *const *x, int count, int phase) {
    tn_tensor *sum = tn_num(0);
    for (int i = 0; i < count; i++) {
        tn_tensor *weights = wave(tn_dtype_of(x[i]), tn_shape_of(x[i]), phase + i);
        sum = tn_add(sum, tn_mean(tn_multiply(tn_square(x[i]), weights), TN_ALL_AXES, 0));
    }
    return sum;
}

/* The projection of the result, then that of its gradients, and so on. */
static void expect_projections(tn_tape *tapes[2], tn_tensor *y, int sources,
                               const double expected[3]) {
    const double tolerance = tn_dtype_of(y) == TN_F32 ? 1e-3 : 1e-9;
    tn_tensor *terms[3] = {y};
    for (int order = 0; order < 3; order++) {
        tn_tensor *projection = projected(terms, order ? sources : 1, 5 + order);
        EXPECT_NEAR(projection, tolerance * fabs(expected[order]), expected[order]);
        if (order < 2) EXPECT_OK(tn_gradients(tapes[order], projection, terms, (size_t)sources));
    }
}

static const struct {
    int64_t rows, columns, inputs, outputs;
    tn_convolution geometry;
    double projections[3];
} convolutions[] = {
    {3, 3, 4, 5, {.groups = 1}, {-0.0283552560099, 0.112721346972, 2.91408533574e-05}},
    {1, 1, 4, 3, {.stride = {2, 2}}, {-0.152939973962, 2.25234504611, 0.552059551075}},
    {3,
     2,
     4,
     3,
     {.stride = {2, 3}, .padding = {1, 2}},
     {-0.438845968629, 1.09535200143, 0.198772508329}},
    {2,
     3,
     2,
     6,
     {.padding = {2, 1}, .dilation = {3, 2}, .groups = 2},
     {-1.59710948543, 0.00588989885545, -9.95682872193e-06}},
    {3,
     3,
     1,
     4,
     {.stride = {2, 2}, .padding = {1, 1}, .dilation = {2, 1}, .groups = 4},
     {70.0967558908, 26.8138852779, 3.51753769708}},
    {2, 2, 1, 8, {.groups = 4}, {-6.42701220817, -0.00241473088247, 0.000148249763111}},
};

static const struct {
    tn_tensor *(*function)(tn_tensor *x, tn_pooling geometry);
    tn_pooling geometry;
    double projections[3];
} poolings[] = {
    {tn_max_pool2d, {.size = {2, 2}}, {-0.133183208321, 0.0115189887375, 1.15477272042e-08}},
    {tn_max_pool2d,
     {.size = {3, 3}, .stride = {2, 2}, .padding = {1, 1}, .ceil_mode = true},
     {-0.00162141451841, 0.00858622049903, 8.56332207847e-09}},
    {tn_max_pool2d,
     {.size = {2, 3}, .stride = {1, 2}, .dilation = {3, 2}},
     {-0.0650550637038, 0.0442501065023, 3.42468709923e-07}},
    {tn_max_pool2d,
     {.size = {2, 2}, .padding = {1, 1}, .ceil_mode = true},
     {-0.260620535324, 0.00429361656695, 1.21838879447e-09}},
    {tn_average_pool2d, {.size = {2, 2}}, {0.00561357678255, 3.23367388402e-08, 1.00107628251e-18}},
    {tn_average_pool2d,
     {.size = {3, 3}, .stride = {2, 2}, .padding = {1, 1}, .ceil_mode = true},
     {-0.00167620875985, -1.88929339536e-07, 1.50450457022e-16}},
    {tn_average_pool2d,
     {.size = {3, 2}, .stride = {1, 2}, .padding = {1, 1}, .exclude_padding = true},
     {-0.0194608493786, 1.60319300821e-06, -6.67421428654e-16}},
    {tn_average_pool2d,
     {.size = {8, 4}, .stride = {3, 3}, .ceil_mode = true},
     {-0.00247389376089, 3.12519984577e-07, 4.02448900528e-16}},
};

LOOP_TEST(convolutions_and_two_derivatives_match, COUNT_OF(convolutions)) {
    const tn_shape of_weights = TN_SHAPE(convolutions[_i].rows, convolutions[_i].columns,
                                         convolutions[_i].inputs, convolutions[_i].outputs);
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        tn_tensor *in[] = {wave(dtype, TN_SHAPE(2, 7, 6, 4), 0), wave(dtype, of_weights, 1),
                           wave(dtype, TN_SHAPE(convolutions[_i].outputs), 2)};
        tn_tape *tapes[] = {tn_tape_begin(in, 3), tn_tape_begin(in, 3)};
        tn_tensor *y = tn_conv2d(in[0], in[1], in[2], convolutions[_i].geometry);
        expect_projections(tapes, y, 3, convolutions[_i].projections);
    }
}

/* Rounding makes ties. */
LOOP_TEST(poolings_and_two_derivatives_match, COUNT_OF(poolings)) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        tn_tensor *x = tn_round(wave(dtype, TN_SHAPE(2, 7, 6, 4), 0));
        tn_tape *tapes[] = {tn_tape_begin(&x, 1), tn_tape_begin(&x, 1)};
        tn_tensor *y = poolings[_i].function(x, poolings[_i].geometry);
        expect_projections(tapes, y, 1, poolings[_i].projections);
    }
}
