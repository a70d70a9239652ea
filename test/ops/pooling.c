/* The records for tenon/pooling.h. */
#include "test/harness/harness.h"

/* Attributes: two of each, where 0 is the default; and the flags. */
enum { SIZE = 0, STRIDE = 2, PADDING = 4, DILATION = 6 };
enum { CEIL_MODE = 1, EXCLUDE_PADDING = 2 };

static tn_pooling geometry_of(const Trial *t) {
    tn_pooling g = {.ceil_mode = t->flags & CEIL_MODE,
                    .exclude_padding = t->flags & EXCLUDE_PADDING};
    for (int axis = 0; axis < 2; axis++) {
        g.size[axis] = (int32_t)t->ints[SIZE + axis];
        g.stride[axis] = (int32_t)t->ints[STRIDE + axis];
        g.padding[axis] = (int32_t)t->ints[PADDING + axis];
        g.dilation[axis] = (int32_t)t->ints[DILATION + axis];
    }
    return g;
}

static int64_t pixel_at(const Trial *t, int axis, int64_t window, int64_t tap) {
    const int64_t stride = t->ints[STRIDE + axis], dilation = t->ints[DILATION + axis];
    return window * (stride ? stride : t->ints[SIZE + axis]) + tap * (dilation ? dilation : 1) -
           t->ints[PADDING + axis];
}

static void draw_pooling(Trial *t, int64_t most_dilation) {
    const bool tiny = t->size == TINY, large = t->size == LARGE, halves = t->round % 4 == 0;
    int64_t sides[2];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t size = t->ints[SIZE + axis] = halves ? 2 : draw_integer(t, 1, tiny ? 3 : 6);
        t->ints[STRIDE + axis] = halves ? 0 : draw_integer(t, 0, 3);
        t->ints[PADDING + axis] = draw_integer(t, 0, size / 2);
        t->ints[DILATION + axis] = halves ? 0 : draw_integer(t, 0, most_dilation);
        sides[axis] = pixel_at(t, axis, 0, size - 1) + 1 +
                      (large ? draw_integer(t, 24, 30) : draw_integer(t, 0, tiny ? 2 : 5));
    }
    t->flags = (unsigned)draw_integer(t, 0, CEIL_MODE | EXCLUDE_PADDING);
    const int64_t batch = large ? 3 : t->round == 1 ? 0 : draw_integer(t, 1, 2 - tiny);
    const int64_t channels = draw_integer(t, large ? 17 : 1, tiny ? 2 : 21);
    draw_operand(t, t->dtype, TN_SHAPE(batch, sides[0], sides[1], channels));
}

static void draw_max(Trial *t) { draw_pooling(t, 2); }
static void draw_average(Trial *t) { draw_pooling(t, 1); }
static tn_tensor *call_max(Trial *t, tn_tensor **x) { return tn_max_pool2d(x[0], geometry_of(t)); }
static tn_tensor *call_average(Trial *t, tn_tensor **x) {
    return tn_average_pool2d(x[0], geometry_of(t));
}

static int64_t windows_along(const Trial *t, int axis) {
    const int64_t size = t->in[0].shape.dims[1 + axis], last = t->ints[SIZE + axis] - 1;
    const int64_t end = size + t->ints[PADDING + axis];
    int64_t count = 0;
    while (pixel_at(t, axis, count, last) < end) count++;
    if (!(t->flags & CEIL_MODE)) return count;
    count += pixel_at(t, axis, count - 1, last) < end - 1;
    return count - (pixel_at(t, axis, count - 1, 0) >= size);
}

static tn_shape pooled_shape(const Trial *t) {
    const int64_t *dims = t->in[0].shape.dims;
    return TN_SHAPE(dims[0], windows_along(t, 0), windows_along(t, 1), dims[3]);
}

typedef struct {
    Real largest, sum, magnitude, divisor;
} Summary;

static Summary summarize(const Trial *t, Index at) {
    const Array *x = &t->in[0];
    const int64_t height = x->shape.dims[1], width = x->shape.dims[2];
    Summary s = {.largest = -INFINITY};
    for (int64_t tap = 0; tap < t->ints[SIZE] * t->ints[SIZE + 1]; tap++) {
        const int64_t row = pixel_at(t, 0, at.at[1], tap / t->ints[SIZE + 1]);
        const int64_t column = pixel_at(t, 1, at.at[2], tap % t->ints[SIZE + 1]);
        const bool inside = row >= 0 && row < height && column >= 0 && column < width;
        const bool padded =
            row < height + t->ints[PADDING] && column < width + t->ints[PADDING + 1];
        s.divisor += t->flags & EXCLUDE_PADDING ? inside : padded;
        if (!inside) continue;
        const Real value =
            creall(x->at[ravel(x->shape, (Index){{at.at[0], row, column, at.at[3]}})]);
        if (value > s.largest) s.largest = value;
        s.sum += value;
        s.magnitude += fabsl(value);
    }
    return s;
}

static void max_reference(Trial *t) {
    Array *y = add_result(t, t->dtype, pooled_shape(t));
    for (int64_t i = 0; i < y->count; i++) y->at[i] = summarize(t, unravel(y->shape, i)).largest;
}

static void average_reference(Trial *t) {
    Array *y = add_summed_result(t, t->dtype, pooled_shape(t));
    for (int64_t i = 0; i < y->count; i++) {
        const Summary s = summarize(t, unravel(y->shape, i));
        y->at[i] = s.sum / s.divisor;
        y->magnitude[i] = s.magnitude / s.divisor;
    }
}

typedef tn_tensor *pool_function(tn_tensor *x, tn_pooling geometry);

static void shared_refusals(Trial *t, pool_function *pool) {
    tn_tensor *x = ONES(t->dtype, 1, 4, 5, 2);
    REFUSES(pool(ONES(t->dtype, 4, 5, 2), TN_POOLING(2)), TN_ERROR_SHAPE, "[batch, height");
    REFUSES(pool(ONES(t->dtype, 1, 0, 5, 2), TN_POOLING(2)), TN_ERROR_SHAPE, "no pixels");
    REFUSES(pool(x, TN_POOLING(5)), TN_ERROR_SHAPE, "5 by 5 window");
    REFUSES(pool(x, TN_POOLING(0)), TN_ERROR_ARGUMENT, "size {0, 0}");
    REFUSES(pool(x, TN_POOLING(-2)), TN_ERROR_ARGUMENT, "size {-2, -2}");
    REFUSES(pool(x, TN_POOLING(1 << 16)), TN_ERROR_ARGUMENT, "2^31");
    REFUSES(pool(x, (tn_pooling){.size = {3, 3}, .padding = {0, 2}}), TN_ERROR_ARGUMENT, "half");
    REFUSES(pool(x, (tn_pooling){.size = {3, 3}, .stride = {-1}}), TN_ERROR_ARGUMENT, "stride");
    REFUSES(pool(x, (tn_pooling){.size = {3, 3}, .reserved[3] = x}), TN_ERROR_ARGUMENT, "reserved");
}

static void max_refusals(Trial *t) { shared_refusals(t, tn_max_pool2d); }

static void average_refusals(Trial *t) {
    shared_refusals(t, tn_average_pool2d);
    const tn_pooling dilated = {.size = {2, 2}, .dilation = {1, 2}};
    REFUSES(tn_average_pool2d(ONES(t->dtype, 1, 4, 5, 2), dilated), TN_ERROR_ARGUMENT, "dilation");
}

static const Record records[] = {
    {.name = "max_pool2d",
     .dtypes = FLOATS,
     .draw = draw_max,
     .call = call_max,
     .reference = max_reference,
     .refusals = max_refusals,
     .gradient = DIFFERENTIABLE},
    {.name = "average_pool2d",
     .dtypes = FLOATS,
     .draw = draw_average,
     .call = call_average,
     .reference = average_reference,
     .refusals = average_refusals,
     .ulps = 16,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

static tn_tensor *pooled_gradient(pool_function *pool, tn_tensor *x, tn_pooling geometry,
                                  tn_tensor *seed) {
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = pool(x, geometry), *gradient;
    EXPECT_OK(tn_vjp(tape, y, tn_broadcast_to(seed, tn_shape_of(y)), &gradient, 1));
    tn_tape_end(tape);
    return gradient;
}

TEST(the_last_nan_or_the_first_largest_wins) {
    tn_tensor *x = TENSOR(TN_F32, TN_SHAPE(3, 2, 2, 1), 1, 3, 3, 2, NAN, 9, NAN, 9, -INFINITY,
                          -INFINITY, -INFINITY, -INFINITY);
    EXPECT_VALUES(tn_max_pool2d(x, TN_POOLING(2)), 3, NAN, -INFINITY);
    EXPECT_VALUES(pooled_gradient(tn_max_pool2d, x, TN_POOLING(2), SCALAR(TN_F32, INFINITY)), 0,
                  INFINITY, 0, 0, 0, 0, INFINITY, 0, INFINITY, 0, 0, 0);
}

TEST(a_window_of_padding_alone_gives_minus_infinity) {
    const tn_pooling astride = {.size = {1, 2}, .padding = {0, 1}, .dilation = {1, 3}};
    tn_tensor *x = ONES(TN_F32, 1, 1, 2, 1);
    EXPECT_VALUES(tn_max_pool2d(x, astride), -INFINITY);
    EXPECT_VALUES(pooled_gradient(tn_max_pool2d, x, astride, SCALAR(TN_F32, 1)), 0, 0);
}

TEST(a_large_average_does_not_drift) {
    tn_tensor *x = tn_full(TN_F32, TN_SHAPE(1, 300, 300, 1), 0.1);
    EXPECT_VALUES(tn_average_pool2d(x, TN_POOLING(300)), 0.1);
}

/* Few taps and many, beside a channel of subnormals that scaling would lose. */
LOOP_TEST(an_average_does_not_overflow, 6) {
    const tn_dtype dtype = _i % 2 ? TN_F64 : TN_F32;
    const double large = _i % 2 ? 0x1.8p1023 : 0x1.8p127, small = _i % 2 ? 0x1p-1070 : 0x1p-145;
    const int32_t side = (int32_t[]){2, 3, 7}[_i / 2];
    tn_tensor *pixel = VECTOR(dtype, large, small, -large, INFINITY, NAN, 1, large, large, -large);
    tn_tensor *x = tn_broadcast_to(pixel, TN_SHAPE(1, side, side, 9));
    EXPECT_SAME(tn_reshape(tn_average_pool2d(x, TN_POOLING(side)), TN_SHAPE(9)), pixel);
}

/* Pooling is linear in the taps that it takes, so <gradient, x> = <seed, result> in each channel
 * of each image. Several threads cut these images into bands, which windows straddle. */
LOOP_TEST(gradients_cross_bands, 6) {
    static const tn_pooling geometries[] = {
        {.size = {2, 2}, .padding = {1, 1}},
        {.size = {3, 3}, .stride = {2, 2}, .padding = {1, 1}, .exclude_padding = true},
        {.size = {5, 2}, .stride = {3, 3}, .ceil_mode = true}};
    pool_function *pool = _i % 2 ? tn_max_pool2d : tn_average_pool2d;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_random_normal(&rng, TN_F64, TN_SHAPE(2, 63, 50, 19), 0, 1);
    tn_tensor *y = pool(x, geometries[_i / 2]);
    tn_tensor *seed = tn_random_normal(&rng, TN_F64, tn_shape_of(y), 0, 1);
    EXPECT_OK(tn_set_threads(1));
    tn_tensor *gradient = pooled_gradient(pool, x, geometries[_i / 2], seed);
    tn_tensor *gap = tn_subtract(tn_sum(tn_multiply(gradient, x), TN_AXES(1, 2), 0),
                                 tn_sum(tn_multiply(seed, y), TN_AXES(1, 2), 0));
    EXPECT_NEAR(tn_max(tn_abs(gap), TN_ALL_AXES, 0), 1e-11, 0);
    tn_tensor *narrow =
        pooled_gradient(pool, tn_cast(x, TN_F32), geometries[_i / 2], tn_cast(seed, TN_F32));
    EXPECT_NEAR(tn_max(tn_abs(tn_subtract(tn_cast(narrow, TN_F64), gradient)), TN_ALL_AXES, 0),
                1e-5, 0);
    EXPECT_OK(tn_set_threads(3));
    EXPECT_SAME(pooled_gradient(pool, x, geometries[_i / 2], seed), gradient);
    EXPECT_SAME(
        pooled_gradient(pool, tn_cast(x, TN_F32), geometries[_i / 2], tn_cast(seed, TN_F32)),
        narrow);
}

/* Wide padding and long strides make many kinds of window in a row, and of pixel going backward. */
LOOP_TEST(a_row_pools_as_a_column_does, 8) {
    const bool averages = _i & 1;
    const int32_t stride = _i & 2 ? 19 : 1, dilation = averages || !(_i & 4) ? 1 : 2;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x =
        tn_round(tn_random_normal(&rng, _i & 4 ? TN_F16 : TN_F32, TN_SHAPE(2, 1, 90, 19), 0, 9));
    tn_tensor *y[2], *gradients[2];
    for (int axis = 0; axis < 2; axis++) {
        tn_pooling g = {.size = {1, 1}, .ceil_mode = true};
        g.size[axis] = 32;
        g.stride[axis] = stride;
        g.padding[axis] = 16;
        g.dilation[axis] = dilation;
        const tn_axes order = axis ? TN_AXES(0, 1, 2, 3) : TN_AXES(0, 2, 1, 3);
        tn_tape *tape = tn_tape_begin(&x, 1);
        tn_tensor *images = tn_copy(tn_permute(x, order));
        y[axis] = tn_permute((averages ? tn_average_pool2d : tn_max_pool2d)(images, g), order);
        EXPECT_OK(tn_vjp(tape, y[axis], y[axis], &gradients[axis], 1));
        tn_tape_end(tape);
    }
    EXPECT_SAME(y[1], y[0]);
    EXPECT_SAME(gradients[1], gradients[0]);
}
