/* One large, infinite or NaN element must leave alone the sums that it has no part in. The shapes
 * take Winograd's algorithm in f32, and the direct sums in f64. */
#include <float.h>

#include "test/harness/harness.h"

enum { X, WEIGHTS, SEED, OPERANDS };

/* Each of `out` lacks its own operand: the two gradients, and the result in the seed's place. */
static void differentiate(tn_tensor *const given[OPERANDS], tn_dtype dtype, bool magnitudes,
                          tn_tensor *out[OPERANDS]) {
    tn_tensor *in[OPERANDS];
    for (int i = 0; i < OPERANDS; i++)
        in[i] = tn_cast(magnitudes ? tn_abs(given[i]) : given[i], dtype);
    tn_tensor *bias = tn_full(dtype, TN_SHAPE(tn_dim(in[SEED], 3)), 0.001);
    tn_tape *tape = tn_tape_begin(in, 2);
    out[SEED] = tn_conv2d(in[X], in[WEIGHTS], bias, TN_CONVOLUTION(1, 1));
    EXPECT_OK(tn_vjp(tape, out[SEED], in[SEED], out, 2));
    tn_tape_end(tape);
}

/* Errors are small beside the magnitudes of the terms, and no thread count changes them. */
static void expect_accurate(tn_tensor *const in[OPERANDS]) {
    tn_tensor *got[OPERANDS], *again[OPERANDS], *shared[OPERANDS];
    tn_tensor *exact[OPERANDS], *scale[OPERANDS];
    differentiate(in, TN_F64, false, exact);
    differentiate(in, TN_F64, true, scale);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_OK(tn_set_threads(1));
        differentiate(in, TN_F32, false, got);
        EXPECT_OK(tn_set_threads(3));
        differentiate(in, TN_F32, false, again);
        EXPECT_SAME(tn_conv2d(in[X], tn_pack(in[WEIGHTS], TN_PACK_EXACT),
                              tn_full(TN_F32, TN_SHAPE(tn_dim(in[SEED], 3)), 0.001),
                              TN_CONVOLUTION(1, 1)),
                    got[SEED]);
        EXPECT_OK(tn_set_threads(12)); /* which share the planes */
        differentiate(in, TN_F32, false, shared);
        for (int i = 0; i < OPERANDS; i++) {
            EXPECT_SAME(again[i], got[i]);
            EXPECT_SAME(shared[i], got[i]);
            tn_tensor *wide = tn_cast(got[i], TN_F64), *finite = tn_is_finite(scale[i]);
            tn_tensor *excess = tn_subtract(tn_abs(tn_subtract(wide, exact[i])),
                                            tn_multiply(scale[i], tn_num(256 * FLT_EPSILON)));
            EXPECT_VALUES(tn_max(tn_where(finite, tn_relu(excess), tn_num(0)), TN_ALL_AXES, 0), 0);
            EXPECT_SAME(tn_where(finite, tn_num(0), wide), tn_where(finite, tn_num(0), exact[i]));
        }
    }
}

static tn_tensor *corner(tn_tensor *x, int64_t row, int64_t column, int64_t side) {
    return tn_slice(tn_slice(x, 1, row, row + side, 1), 2, column, column + side, 1);
}

/* Filters that ignore their last row, and images with a band of zeros, so that an outlier in any
 * operand has something to miss. */
static void draw_operands(tn_tensor *in[OPERANDS]) {
    tn_rng rng = tn_rng_from_seed(3);
    in[X] = tn_random_normal(&rng, TN_F32, TN_SHAPE(2, 15, 14, 17), 0, 1);
    in[WEIGHTS] = tn_random_normal(&rng, TN_F32, TN_SHAPE(3, 3, 17, 83), 0, 1);
    in[SEED] = tn_random_normal(&rng, TN_F32, TN_SHAPE(2, 15, 14, 83), 0, 1);
    EXPECT_OK(tn_assign(tn_slice(in[WEIGHTS], 0, 2, 3, 1), tn_num(0)));
    EXPECT_OK(tn_assign(tn_slice(in[X], 1, 9, 10, 1), tn_num(0)));
    EXPECT_OK(tn_assign(tn_slice(in[SEED], 1, 7, 8, 1), tn_num(0)));
}

static const double outliers[] = {1e4, -1e9, 1e30, INFINITY, NAN};

/* In one channel, and in all. */
LOOP_TEST(an_outlier_in_any_operand_spares_its_neighbours, 2 * OPERANDS * COUNT_OF(outliers)) {
    tn_tensor *in[OPERANDS];
    draw_operands(in);
    const int operand = _i / 2 % OPERANDS;
    tn_tensor *place = operand == WEIGHTS ? tn_slice(corner(in[WEIGHTS], 0, 5, 1), 0, 0, 1, 1)
                                          : corner(in[operand], 8, 6, 1);
    if (_i % 2) place = tn_slice(place, 3, 11, 12, 1);
    EXPECT_OK(tn_assign(place, tn_num(outliers[_i / 2 / OPERANDS])));
    expect_accurate(in);
}

TEST(fill_values_may_be_the_majority) {
    tn_tensor *in[OPERANDS];
    draw_operands(in);
    tn_tensor *filled = tn_full(TN_F32, tn_shape_of(in[X]), 1e20);
    EXPECT_OK(tn_assign(corner(filled, 4, 4, 4), corner(in[X], 4, 4, 4)));
    in[X] = filled;
    in[SEED] =
        tn_multiply(in[SEED], tn_cast(tn_less(tn_slice(filled, 3, 0, 1, 1), tn_num(9)), TN_F32));
    expect_accurate(in);
}

/* In the transforms, the outlier cancels out and leaves no trace but the loss. */
TEST(a_difference_of_channels_survives_a_fill_value) {
    tn_tensor *in[OPERANDS];
    draw_operands(in);
    EXPECT_OK(tn_assign(corner(in[X], 7, 7, 1), tn_num(1e9)));
    EXPECT_OK(tn_assign(in[WEIGHTS], tn_num(0)));
    EXPECT_OK(
        tn_assign(tn_slice(tn_slice(tn_slice(in[WEIGHTS], 0, 1, 2, 1), 1, 1, 2, 1), 2, 0, 2, 1),
                  TENSOR(TN_F32, TN_SHAPE(2, 1), 1, -1)));
    expect_accurate(in);
}

/* One of each method, and of each way in which a tap can miss every window. */
static const struct {
    int64_t x[4], rows, columns, outputs;
    tn_convolution geometry;
} layers[] = {
    {{2, 12, 13, 16}, 3, 3, 17, {{1, 1}, {1, 1}, {1, 1}, 1, {0}}},
    {{1, 9, 11, 16}, 3, 5, 16, {{1, 2}, {0, 2}, {1, 1}, 16, {0}}},
    {{1, 12, 20, 2}, 3, 3, 1, {{1, 1}, {0, 1}, {1, 1}, 1, {0}}},
    {{2, 11, 10, 3}, 5, 4, 20, {{2, 3}, {2, 0}, {1, 2}, 1, {0}}},
    {{1, 9, 8, 6}, 2, 3, 10, {{2, 1}, {1, 4}, {6, 5}, 2, {0}}},
    {{3, 1, 30, 5}, 1, 7, 6, {{1, 2}, {0, 1}, {1, 1}, 1, {0}}},
};

/* For weights of 1, apart from the first output's, in which `tap` is `outlier`, and a gradient of
 * 1: what the windows give to a pixel's first channel. */
static double given_to_pixel(int layer, tn_shape windows, int64_t pixel, int64_t tap,
                             double outlier) {
    const tn_convolution g = layers[layer].geometry;
    const int64_t width = layers[layer].x[2], columns = layers[layer].columns;
    const int64_t outputs = layers[layer].outputs / g.groups;
    double sum = 0;
    for (int64_t i = 0; i < layers[layer].rows * columns; i++) {
        const int64_t top = pixel / width + g.padding[0] - i / columns * g.dilation[0];
        const int64_t left = pixel % width + g.padding[1] - i % columns * g.dilation[1];
        if (top >= 0 && top % g.stride[0] == 0 && top / g.stride[0] < windows.dims[1] &&
            left >= 0 && left % g.stride[1] == 0 && left / g.stride[1] < windows.dims[2])
            sum += (double)(outputs - 1) + (i == tap ? outlier : 1);
    }
    return sum;
}

static void expect_only_real_windows(int layer, tn_dtype dtype, int64_t tap, double outlier) {
    const int64_t *dims = layers[layer].x, outputs = layers[layer].outputs;
    const int64_t rows = layers[layer].rows, columns = layers[layer].columns;
    const tn_convolution g = layers[layer].geometry;
    tn_tensor *x = ONES(dtype, dims[0], dims[1], dims[2], dims[3]), *got;
    tn_tensor *weights = ONES(dtype, rows, columns, dims[3] / g.groups, outputs);
    tn_tensor *of_tap = tn_slice(tn_reshape(weights, TN_SHAPE(rows * columns, -1)), 1, 0, 1, 1);
    EXPECT_OK(tn_assign(tn_slice(of_tap, 0, tap, tap + 1, 1), tn_num(outlier)));
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *seed = tn_conv2d(x, weights, ONES(dtype, outputs), g);
    const tn_shape windows = tn_shape_of(seed);
    EXPECT_OK(tn_vjp(tape, seed, tn_ones_like(seed), &got, 1));
    tn_tape_end(tape);
    tn_tensor *expected = tn_zeros(TN_F64, TN_SHAPE(dims[1], dims[2], 1));
    double *sums = tn_mutable_data(expected);
    for (int64_t pixel = 0; pixel < dims[1] * dims[2]; pixel++)
        sums[pixel] = given_to_pixel(layer, windows, pixel, tap, outlier);
    expected = tn_broadcast_to(tn_cast(expected, dtype), TN_SHAPE(dims[0], dims[1], dims[2], 1));
    EXPECT_SAME(tn_slice(got, 3, 0, 1, 1), expected);
    EXPECT_VALUES(tn_all(tn_is_finite(tn_slice(got, 3, 1, dims[3], 1)), TN_ALL_AXES, 0), 1);
    int32_t extra[2];
    for (int i = 0; i < 2; i++)
        extra[i] = (int32_t)((dims[1 + i] + 2 * (int64_t)g.padding[i] - 1 -
                              ((i ? columns : rows) - 1) * g.dilation[i]) %
                             g.stride[i]);
    EXPECT_SAME(tn_conv_transpose2d(tn_ones_like(seed), weights, ONES(dtype, dims[3]), g, extra[0],
                                    extra[1]),
                tn_add(got, tn_num(1)));
}

LOOP_TEST(a_weight_that_is_not_finite_reaches_only_its_pixels, COUNT_OF(layers)) {
    for (int64_t tap = 0; tap < layers[_i].rows * layers[_i].columns; tap++) {
        const tn_dtype dtype = tap % 3 == 0 ? TN_F32 : tap % 3 == 1 ? TN_F64 : TN_F16;
        expect_only_real_windows(_i, TN_F32, tap, tap % 2 ? INFINITY : -INFINITY);
        expect_only_real_windows(_i, dtype, tap, tap % 2 ? INFINITY : NAN);
    }
}

/* The image's padding is zeros, and those multiply. The gradient's has no terms. */
TEST(only_the_padding_of_an_image_makes_nan_of_infinity) {
    const tn_convolution padded = {.padding = {1}};
    tn_tensor *in[] = {ONES(TN_F32, 1, 3, 1), TENSOR(TN_F32, TN_SHAPE(3, 1, 1), INFINITY, 2, 3)};
    tn_tensor *zero = VECTOR(TN_F32, 0), *got[2];
    tn_tape *tape = tn_tape_begin(in, 2);
    tn_tensor *y = tn_conv1d(in[0], in[1], zero, padded);
    EXPECT_VALUES(y, NAN, INFINITY, INFINITY);
    EXPECT_OK(tn_vjp(tape, y, TENSOR(TN_F32, TN_SHAPE(1, 3, 1), INFINITY, 1, 1), got, 2));
    tn_tape_end(tape);
    EXPECT_VALUES(got[0], INFINITY, INFINITY, 5);
    EXPECT_VALUES(got[1], NAN, INFINITY, INFINITY);
    EXPECT_VALUES(tn_conv_transpose1d(in[0], in[1], zero, padded, 0), INFINITY, INFINITY, 5);
}
