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
    tn_tensor *got[OPERANDS], *again[OPERANDS], *exact[OPERANDS], *scale[OPERANDS];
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
        for (int i = 0; i < OPERANDS; i++) {
            EXPECT_SAME(again[i], got[i]);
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
