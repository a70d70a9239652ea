/* Records for tenon/quantize.h. */
#include <fenv.h>

#include "test/harness/harness.h"

COVERS(from_quantized)
COVERS(fake_quantize)

enum { CODE_DTYPES = 5, BYTE_CODES = ONLY(TN_QI8) | ONLY(TN_QU8) };

static double scale_of(const Array *q) {
    return (double)(highest_in(q->dtype) - lowest_in(q->dtype)) / (float)(q->max - q->min);
}
static double zero_of(const Array *q) {
    return (double)lowest_in(q->dtype) - round(q->min * scale_of(q));
}
static double code_in(const Array *q, double value) {
    double code = round((isnan(value) ? 0 : value) * scale_of(q)) + zero_of(q);
    return fmin(fmax(code, (double)lowest_in(q->dtype)), (double)highest_in(q->dtype));
}
static double value_in(const Array *q, Value code) {
    return ((double)creall(code) - zero_of(q)) / scale_of(q);
}

/* Around 0, on either side of it, far from it, tiny, huge, and with whole numbers as ties. */
static void draw_range(Trial *t, float *min, float *max) {
    static const float ranges[][2] = {{0, 6},          {2.125F, 9.75F}, {-8, -2},
                                      {7, 12},         {1000, 1001},    {-1e-40F, 3e-40F},
                                      {-1e38F, 2e38F}, {-254, 256},     {-4, 0}};
    const float *range = ranges[draw_integer(t, 0, COUNT_OF(ranges) - 1)];
    bool any = one_in(t, 3);
    *min = any ? (float)draw_real(t, -5, 0) : range[0];
    *max = any ? (float)draw_real(t, 0.1, 9) : range[1];
}

static void draw_quantize(Trial *t) {
    float min, max;
    draw_range(t, &min, &max);
    t->reals[0] = min;
    t->reals[1] = max;
    t->to = TN_QI8 + t->round % CODE_DTYPES;
    draw_operand(t, t->dtype, draw_shape(t, 0, 3));
}

/* The harness may call with subnormals flushed, which would spoil this conversion. */
static float real_as_float(const Trial *t, int index) {
    fenv_t callers;
    fegetenv(&callers);
    reset_float_modes();
    const volatile double wide = t->reals[index];
    const volatile float value = (float)wide;
    fesetenv(&callers);
    return value;
}

static tn_tensor *call_quantize(Trial *t, tn_tensor **x) {
    return tn_quantize(x[0], t->to, real_as_float(t, 0), real_as_float(t, 1));
}

static Value quantized(const Trial *t, const Value *x) {
    return code_in(&t->out[0], (double)creall(x[0]));
}

static void quantize_reference(Trial *t) {
    Array *y = add_result(t, t->to, t->in[0].shape);
    y->min = (float)t->reals[0];
    y->max = (float)t->reals[1];
    for (int64_t i = 0; i < y->count; i++) y->at[i] = quantized(t, &t->in[0].at[i]);
}

static void quantize_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2);
    REFUSES(tn_quantize(x, TN_U8, 0, 1), TN_ERROR_DTYPE, "u8");
    REFUSES(tn_quantize(x, (tn_dtype)99, 0, 1), TN_ERROR_DTYPE, "99");
    REFUSES(tn_quantize(x, TN_QU8, 12, -4), TN_ERROR_RANGE, "[12, -4]");
    REFUSES(tn_quantize(x, TN_QU8, 1, 1), TN_ERROR_RANGE, "[1, 1]");
    REFUSES(tn_quantize(x, TN_QU8, NAN, 1), TN_ERROR_RANGE, "nan");
    REFUSES(tn_quantize(x, TN_QU8, -3e38F, 3e38F), TN_ERROR_RANGE, "3e+38");
}

static void draw_codes(Trial *t) {
    Array *x = draw_operand(t, t->dtype, draw_shape(t, 0, 3));
    draw_range(t, &x->min, &x->max);
}

static Value dequantized(const Trial *t, const Value *x) { return value_in(&t->in[0], x[0]); }
static tn_dtype gives_f32(const Trial *t) {
    (void)t;
    return TN_F32;
}

static void draw_relu_x(Trial *t) {
    draw_codes(t);
    t->to = one_in(t, 3) ? t->dtype : (tn_dtype)(TN_QI8 + t->round % CODE_DTYPES);
    t->reals[0] = one_in(t, 2) ? 6 : (float)draw_real(t, 0.5, 12);
}

static tn_tensor *call_relu_x(Trial *t, tn_tensor **x) {
    return tn_quantized_relu_x(x[0], real_as_float(t, 0), t->to);
}

static bool keeps_range(const Trial *t) {
    return t->to == t->dtype && !(t->in[0].max < 0 || t->in[0].min > t->reals[0]);
}

static Value rectified(const Trial *t, const Value *x) {
    const Array *in = &t->in[0];
    if (keeps_range(t)) return fminl(fmaxl(creall(x[0]), code_in(in, 0)), code_in(in, t->reals[0]));
    return code_in(&t->out[0], fmin(fmax(value_in(in, x[0]), 0), t->reals[0]));
}

static void relu_x_reference(Trial *t) {
    Array *y = add_result(t, t->to, t->in[0].shape);
    y->min = keeps_range(t) ? t->in[0].min : 0;
    y->max = keeps_range(t) ? t->in[0].max : (float)t->reals[0];
    for (int64_t i = 0; i < y->count; i++) y->at[i] = rectified(t, &t->in[0].at[i]);
}

static void relu_x_refusals(Trial *t) {
    tn_tensor *x = VECTOR(t->dtype, 1, 2);
    REFUSES(tn_quantized_relu_x(x, 0, TN_QU8), TN_ERROR_RANGE, "max_value is 0");
    REFUSES(tn_quantized_relu_x(x, -1, TN_QU8), TN_ERROR_RANGE, "-1");
    REFUSES(tn_quantized_relu_x(x, INFINITY, TN_QU8), TN_ERROR_RANGE, "inf");
    REFUSES(tn_quantized_relu_x(x, NAN, TN_QU8), TN_ERROR_RANGE, "nan");
    REFUSES(tn_quantized_relu_x(x, 6, TN_F32), TN_ERROR_DTYPE, "f32");
}

static void draw_product(Trial *t) {
    tn_shape shape = t->size == LARGE ? TN_SHAPE(draw_integer(t, 50, 61), draw_integer(t, 90, 99))
                                      : draw_shape(t, 1, 3);
    int64_t columns = t->size == LARGE ? 100 + 200 * t->round : draw_integer(t, 0, 40);
    if (t->size == MODEST && t->round % 8 == 5) columns = 128 + 32;
    /* Few rows against several blocks of columns, and many rows against several of K. */
    if (t->size == MODEST && t->round % 4 == 2) {
        shape = TN_SHAPE(draw_integer(t, 1, 9), draw_integer(t, 1, 20));
        columns = draw_integer(t, 64, 64 + 7000 / shape.dims[0]);
    }
    if (t->size == MODEST && t->round == 7) shape = TN_SHAPE(13, 530), columns = 17;
    draw_operand(t, t->dtype, shape);
    draw_operand(t, one_in(t, 2) ? TN_QI8 : TN_QU8, TN_SHAPE(shape.dims[shape.rank - 1], columns));
    for (int i = 0; i < 2; i++) {
        t->in[i].min = (float)draw_real(t, -4, 1);
        t->in[i].max = t->in[i].min + (float)draw_real(t, 1, 6);
    }
}

static void draw_linear(Trial *t) {
    draw_product(t);
    draw_operand(t, TN_F32, TN_SHAPE(t->in[1].shape.dims[1]));
}

static tn_tensor *call_product(Trial *t, tn_tensor **x) {
    return t->count == 3 ? tn_quantized_linear(x[0], x[1], x[2]) : tn_quantized_matmul(x[0], x[1]);
}

static void product_reference(Trial *t) {
    const Array *a = &t->in[0], *b = &t->in[1];
    const int64_t k = b->shape.dims[0], n = b->shape.dims[1];
    tn_shape shape = a->shape;
    shape.dims[shape.rank - 1] = n;
    Array *y = add_result(t, TN_QI32, shape);
    y->max = (float)(2147483647.5 / (scale_of(a) * scale_of(b)));
    y->min = -y->max;
    const double zero_a = zero_of(a), zero_b = zero_of(b);
    for (int64_t i = 0; i < y->count; i++) {
        Real sum = code_in(y, t->count == 3 ? (double)creall(t->in[2].at[i % n]) : 0);
        for (int64_t j = 0; j < k; j++)
            sum +=
                (creall(a->at[i / n * k + j]) - zero_a) * (creall(b->at[j * n + i % n]) - zero_b);
        y->at[i] = sum;
    }
}

/* All the highest code. */
static tn_tensor *brightest(tn_shape shape, float min, float max) {
    return tn_quantize(tn_full(TN_F32, shape, INFINITY), TN_QU8, min, max);
}

static void matmul_refusals(Trial *t) {
    (void)t;
    tn_tensor *a = brightest(TN_SHAPE(2, 2), 0, 1);
    REFUSES(tn_quantized_matmul(a, brightest(TN_SHAPE(3, 2), 0, 1)), TN_ERROR_SHAPE, "[3, 2]");
    REFUSES(tn_quantized_matmul(a, brightest(TN_SHAPE(2), 0, 1)), TN_ERROR_SHAPE, "matrix");
    REFUSES(tn_quantized_matmul(brightest(TN_SCALAR, 0, 1), a), TN_ERROR_SHAPE, "scalar");
    REFUSES(tn_quantized_matmul(a, ONES(TN_F32, 2, 2)), TN_ERROR_DTYPE, "f32");
    REFUSES(tn_quantized_matmul(a, brightest(TN_SHAPE(2, 2), 200, 201)), TN_ERROR_RANGE, "32767");
    REFUSES(tn_quantized_matmul(a, brightest(TN_SHAPE(2, 2), 0, 1e38F)), TN_ERROR_RANGE, "f32");
    REFUSES(tn_quantized_matmul(a, brightest(TN_SHAPE(2, 2), 0, 1e-44F)), TN_ERROR_RANGE, "f32");
    tn_tensor *deep = brightest(TN_SHAPE(33026, 1), 0, 1);
    REFUSES(tn_quantized_matmul(tn_transpose(deep), deep), TN_ERROR_RANGE, "33025");
}

static void linear_refusals(Trial *t) {
    (void)t;
    tn_tensor *x = brightest(TN_SHAPE(2, 2), 0, 1);
    REFUSES(tn_quantized_linear(x, x, ONES(TN_F32, 3)), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_quantized_linear(x, x, ONES(TN_F64, 2)), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_quantized_linear(x, x, VECTOR(TN_F32, 0, NAN)), TN_ERROR_RANGE, "position 1");
    REFUSES(tn_quantized_linear(x, x, VECTOR(TN_F32, 33024, 0)), TN_ERROR_RANGE, "33024");
}

static const Record records[] = {
    {.name = "quantize",
     .dtypes = FLOATS,
     .draw = draw_quantize,
     .call = call_quantize,
     .element = quantized,
     .reference = quantize_reference,
     .rounds = 20,
     .gradient = NO_GRADIENT,
     .refusals = quantize_refusals},
    {UNARY(dequantize, .real = NULL), .dtypes = QUANTIZED, .draw = draw_codes,
     .element = dequantized, .result_dtype = gives_f32, .rounds = 16, .gradient = NO_GRADIENT},
    {.name = "quantized_relu_x",
     .dtypes = QUANTIZED,
     .draw = draw_relu_x,
     .call = call_relu_x,
     .element = rectified,
     .reference = relu_x_reference,
     .rounds = 30,
     .gradient = NO_GRADIENT,
     .refusals = relu_x_refusals},
    {.name = "quantized_matmul",
     .dtypes = BYTE_CODES,
     .draw = draw_product,
     .call = call_product,
     .reference = product_reference,
     .rounds = 12,
     .gradient = NO_GRADIENT,
     .refusals = matmul_refusals},
    {.name = "quantized_linear",
     .dtypes = BYTE_CODES,
     .draw = draw_linear,
     .call = call_product,
     .reference = product_reference,
     .gradient = NO_GRADIENT,
     .refusals = linear_refusals},
};
RECORDS(records)

TEST(codes_and_range_come_back) {
    tn_tensor *x = tn_from_quantized(TN_QI16, TN_SHAPE(2), (int16_t[]){-300, 7}, -1.5F, 2);
    EXPECT_VALUES(x, -300, 7);
    float min, max;
    EXPECT_OK(tn_quantized_range(tn_flip(x, TN_ALL_AXES), &min, &max));
    ck_assert(min == -1.5F && max == 2);
    REFUSES(tn_quantized_range(x, &min, NULL), TN_ERROR_ARGUMENT, "max");
    REFUSES(tn_quantized_range(NULL, &min, &max), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_quantized_range(ONES(TN_F32, 1), &min, &max), TN_ERROR_DTYPE, "f32");
    REFUSES(tn_from_quantized(TN_U8, TN_SHAPE(0), NULL, 0, 1), TN_ERROR_DTYPE, "u8");
    REFUSES(tn_from_quantized(TN_QU8, TN_SHAPE(1), NULL, 0, 1), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_from_quantized(TN_QU8, TN_SHAPE(-2), "", 0, 1), TN_ERROR_SHAPE, "-2");
    REFUSES(tn_from_quantized(TN_QU8, TN_SHAPE(1), "", 0, INFINITY), TN_ERROR_RANGE, "inf");
}

TEST(operands_of_different_ranges_do_not_mix) {
    REFUSES(tn_less(brightest(TN_SHAPE(1), 0, 1), brightest(TN_SHAPE(1), 0, 2)), TN_ERROR_DTYPE,
            "[0, 2]");
}

TEST(halves_round_away_from_zero) {
    tn_tensor *x = VECTOR(TN_F64, -2.5, -0.5, 0.5 - 0x1p-54, 0.5, 2.5, NAN, -INFINITY, 1e300);
    EXPECT_VALUES(tn_quantize(x, TN_QI8, -128, 127), -3, -1, 0, 1, 3, 0, -128, 127);
}

enum { NEIGHBOURS = 129, MIDPOINTS = 255 };

/* Estimates in f32 could fall on the wrong side here. */
LOOP_TEST(values_beside_every_midpoint_round_exactly, 2) {
    Array target = {.dtype = TN_QU8, .min = _i ? 0 : -7.3F, .max = 5.9F};
    Array x = host_array(_i ? TN_QI32 : TN_F32, TN_SHAPE(MIDPOINTS * NEIGHBOURS));
    x.min = -7.7F;
    x.max = 7.7F;
    for (int64_t i = 0; i < x.count; i++) {
        double midpoint = value_in(&target, (int)(i / NEIGHBOURS) + 0.5);
        int offset = (int)(i % NEIGHBOURS) - NEIGHBOURS / 2;
        x.at[i] = _i ? code_in(&x, midpoint) + offset
                     : round_in(TN_F32, midpoint + offset * ulp_in(TN_F32, midpoint));
    }
    for (int isa = 0; use_nth_isa(isa); isa++) {
        Array y = array_of(_i ? tn_quantized_relu_x(tensor_of(&x), target.max, TN_QU8)
                              : tn_quantize(tensor_of(&x), TN_QU8, target.min, target.max));
        for (int64_t i = 0; i < x.count; i++)
            if (y.at[i] != code_in(&target, _i ? value_in(&x, x.at[i]) : (double)creall(x.at[i])))
                ck_abort_msg("element %d differs", (int)i);
    }
}

TEST(the_deepest_product_is_exact) {
    tn_tensor *b = brightest(TN_SHAPE(33025, 1), 0, 255);
    Array y = array_of(tn_quantized_matmul(tn_transpose(b), b));
    ck_assert(y.at[0] - zero_of(&y) == 33025.0 * 255 * 255);
}

/* Two products fit 16 bits with the first of each pair of bounds, and not with the second. The
 * extremes come last, where a look at the operands would miss them if it stopped early. */
LOOP_TEST(products_of_small_codes_do_not_saturate, 16) {
    enum { M = 13, K = 602, N = 37 };
    static const int bounds[][2] = {{128, -128}, {129, -128}, {255, 64}, {255, 65}};
    const int most_a = bounds[_i % 4][0], most_b = bounds[_i % 4][1];
    static uint8_t a[M * K];
    static int8_t b[K * N];
    for (int i = 0; i < M * K; i++) a[i] = (uint8_t)(i < M * K - 2 ? i * 7 % 101 : most_a);
    for (int i = 0; i < K * N; i++) b[i] = (int8_t)(i < (K - 2) * N ? i * 11 % 127 - 63 : most_b);
    const int a_zero = _i & 4 ? 9 : 0, b_zero = _i & 4 ? -5 : 0;
    tn_tensor *x =
        tn_from_quantized(TN_QU8, TN_SHAPE(M, K), a, (float)-a_zero, (float)(255 - a_zero));
    tn_tensor *w =
        tn_from_quantized(TN_QI8, TN_SHAPE(K, N), b, (float)(-128 - b_zero), (float)(127 - b_zero));
    if (_i & 8) w = tn_transpose(tn_copy(tn_transpose(w)));
    for (int isa = 0; use_nth_isa(isa); isa++) {
        Array y = array_of(tn_quantized_matmul(x, w));
        for (int i = 0; i < M * N; i++) {
            int sum = 0;
            for (int k = 0; k < K; k++)
                sum += (a[i / N * K + k] - a_zero) * (b[k * N + i % N] - b_zero);
            if (y.at[i] - zero_of(&y) != sum) ck_abort_msg("element %d differs", i);
        }
    }
}

TEST(a_product_dequantizes_to_that_of_its_operands) {
    tn_tensor *x = TENSOR(TN_F32, TN_SHAPE(2, 2), 0.3, -1.2, 2.5, 0.9);
    for (int i = 0; i < 200; i++) {
        tn_tensor *a = tn_quantize(x, TN_QU8, -1.3F, 2.5F + 0.013F * (float)i);
        tn_tensor *b = tn_quantize(x, TN_QI8, -2.9F, 3.1F);
        Array left = array_of(a), right = array_of(b);
        Array y = array_of(tn_dequantize(tn_quantized_matmul(a, b)));
        double exact = value_in(&left, left.at[0]) * value_in(&right, right.at[0]) +
                       value_in(&left, left.at[1]) * value_in(&right, right.at[2]);
        ck_assert_ldouble_le(cabsl(y.at[0] - exact), fabs(exact) * 0x1p-23);
    }
}

TEST(linear_and_relu_x_make_a_layer) {
    tn_tensor *x = tn_quantize(VECTOR(TN_F32, 1, 2), TN_QU8, 0, 2.55F);
    tn_tensor *weights = TENSOR(TN_F32, TN_SHAPE(2, 3), 1, -1, 1, 0.5, -1, 1);
    tn_tensor *sums = tn_quantized_linear(x, tn_quantize(weights, TN_QI8, -1.28F, 1.27F),
                                          VECTOR(TN_F32, 0.4, 1, 4));
    EXPECT_NEAR(tn_dequantize(sums), 1e-5, 2.4, -2, 7);
    EXPECT_VALUES(tn_quantized_relu_x(sums, 6, TN_QU8), 102, 0, 255);
}

/* Its gradient is not its slope, so it has no record. */
LOOP_TEST(fake_quantize_is_a_round_trip, CODE_DTYPES) {
    tn_rng rng = tn_rng_from_seed(1);
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        tn_tensor *x = tn_transpose(tn_random_normal(&rng, dtype, TN_SHAPE(301, 77), 0, 2));
        for (int isa = 0; use_nth_isa(isa); isa++)
            EXPECT_SAME(tn_fake_quantize(x, TN_QI8 + _i, -1, 3),
                        tn_cast(tn_dequantize(tn_quantize(x, TN_QI8 + _i, -1, 3)), dtype));
    }
    REFUSES(tn_fake_quantize(ONES(TN_F32, 2), TN_I8, 0, 1), TN_ERROR_DTYPE, "i8");
    REFUSES(tn_fake_quantize(ONES(TN_I32, 2), TN_QI8, 0, 1), TN_ERROR_DTYPE, "i32");
    REFUSES(tn_fake_quantize(ONES(TN_F32, 2), TN_QI8, 1, 1), TN_ERROR_RANGE, "[1, 1]");
    REFUSES(tn_fake_quantize(NULL, TN_QI8, 0, 1), TN_ERROR_ARGUMENT, "");
}

TEST(fake_quantize_passes_gradients_inside_its_range) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        tn_tensor *x = VECTOR(dtype, -2, -1, 0.3, 3, 4), *gradient;
        tn_tape *tape = tn_tape_begin(&x, 1);
        EXPECT_OK(tn_vjp(tape, tn_fake_quantize(x, TN_QU8, -1, 3), VECTOR(dtype, 1, 2, 3, 4, 5),
                         &gradient, 1));
        EXPECT_VALUES(gradient, 0, 2, 3, 4, 0);
    }
}
