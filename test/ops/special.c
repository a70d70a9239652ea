/* Records for tenon/special.h, its edge rules, and its extreme parameters. */
#include <float.h>
#include <math.h>

#include "test/harness/harness.h"
#include "test/harness/special_functions.h"
#include "test/ops/elementary.h"

/* At most 1e-6 and 1e-12 of a value. */
#define SPECIAL_BOUND .dtypes = FLOATS, .ulps = 8, .f64_ulps = 4500, .gradient = DIFFERENTIABLE

static Value polygamma_element(const Trial *t, const Value *x) {
    (void)t;
    return reference_polygamma(creall(x[0]), creall(x[1]));
}

static void draw_polygamma(Trial *t) {
    tn_shape shape = draw_shape(t, 0, 4);
    Array *n = draw_operand(t, t->dtype, draw_broadcastable(t, shape));
    for (int64_t i = 0; i < n->count; i++) n->at[i] = floorl(creall(n->at[i]));
    draw_operand(t, t->dtype, shape);
}

static tn_tensor *call_polygamma(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_polygamma(x[0], x[1]);
}

static const Record records[] = {
    {UNARY(erf, .real = erfl), .dtypes = FLOATS, .ulps = 2, .gradient = DIFFERENTIABLE},
    {UNARY(erfc, .real = erfcl), .dtypes = FLOATS, .ulps = 4, .gradient = DIFFERENTIABLE},
    {UNARY(log_gamma, .real = lgammal), SPECIAL_BOUND, .domain[0] = {.low = 0.1, .high = 12},
     .least_magnitude = 1},
    {UNARY(digamma, .real = reference_digamma), SPECIAL_BOUND,
     .domain[0] = {.low = 0.1, .high = 12}, .least_magnitude = 1},
    {.name = "polygamma",
     .draw = draw_polygamma,
     .call = call_polygamma,
     .element = polygamma_element,
     SPECIAL_BOUND,
     /* Past digamma's root, where only an absolute bound can hold; `make accuracy` checks that. */
     .domain = {{.low = 0, .high = 5}, {.low = 1.5, .high = 20}},
     .never_in = OPERAND(0)},
    {BINARY(zeta, .real = reference_zeta), SPECIAL_BOUND,
     .domain = {{.low = 1.25, .high = 5}, {.low = 0.75, .high = 20}}, .never_in = OPERAND(0)},
    {BINARY(igamma, .real = reference_igamma), SPECIAL_BOUND,
     .domain = {{.low = 0.1, .high = 16}, {.low = 0.1, .high = 20}}, .once_in = OPERAND(0)},
    {BINARY(igammac, .real = reference_igammac), SPECIAL_BOUND,
     .domain = {{.low = 0.2, .high = 6}, {.low = 0.1, .high = 5}}, .once_in = OPERAND(0)},
    {TERNARY(incomplete_beta, .real = reference_incomplete_beta), SPECIAL_BOUND,
     .domain = {{.low = 0.5, .high = 5}, {.low = 0.5, .high = 5}, {.low = 0.05, .high = 0.95}},
     .never_in = OPERAND(0) | OPERAND(1)},
};
RECORDS(records)

#define F64(x) SCALAR(TN_F64, x)

static void expect_relative(tn_tensor *x, Real expected, Real tolerance) {
    EXPECT_NEAR(x, tolerance * fabsl(expected), expected);
}

TEST(erf_saturates_and_roots_are_exact) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
            EXPECT_VALUES(tn_erf(VECTOR(dtype, 6, -100, INFINITY)), 1, -1, 1);
            EXPECT_VALUES(tn_erfc(VECTOR(dtype, 0, 28, INFINITY, -INFINITY)), 1, 0, 0, 2);
            EXPECT_VALUES(tn_log_gamma(VECTOR(dtype, 1, 2)), 0, 0);
        }
    }
}

/* Tables change pieces at each quarter of a doubling, so these are both ends of every piece. */
TEST(gamma_functions_hold_at_every_scale) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int quarters = -4 * 24; quarters < 4 * 120; quarters++) {
            const float edge =
                ldexpf(1 + (float)(quarters & 3) / 4, (quarters - (quarters & 3)) / 4);
            for (int below = 0; below < 2; below++) {
                const float x = below ? nextafterf(edge, 0) : edge;
                const Real slope = reference_digamma(x);
                expect_relative(tn_log_gamma(SCALAR(TN_F32, x)), lgammal(x), 1e-6);
                EXPECT_NEAR(tn_digamma(SCALAR(TN_F32, x)), 1e-6 * fmaxl(1, fabsl(slope)), slope);
            }
        }
    }
}

/* The series of f32 divides by x, until its sum would overflow. */
TEST(incomplete_gamma_of_a_tiny_point) {
    const float shapes[] = {0x1p-20F, 0.125F, 2, 31.75F};
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int i = 0; i < COUNT_OF(shapes); i++) {
            for (int halves = 0; halves > -120; halves--) {
                const float point = exp2f((float)halves / 2) * 1.001F;
                tn_tensor *a = SCALAR(TN_F32, shapes[i]), *x = SCALAR(TN_F32, point);
                EXPECT_WITHIN(tn_igamma(a, x), 2, reference_igamma(shapes[i], point));
                EXPECT_WITHIN(tn_igammac(a, x), 2, reference_igammac(shapes[i], point));
            }
        }
    }
}

TEST(poles_and_domains) {
    EXPECT_VALUES(tn_log_gamma(VECTOR(TN_F32, 0, -3, -INFINITY)), INFINITY, INFINITY, INFINITY);
    EXPECT_VALUES(tn_digamma(VECTOR(TN_F32, 0, -0.0, -1, -INFINITY)), -INFINITY, INFINITY, NAN,
                  NAN);
    EXPECT_VALUES(tn_polygamma(VECTOR(TN_F32, 1, 2, 1.5, -1), VECTOR(TN_F32, -2, -2, 1, 1)),
                  INFINITY, NAN, NAN, NAN);
    EXPECT_VALUES(tn_zeta(VECTOR(TN_F32, 1, 0.5, 2, 3, 2.5), VECTOR(TN_F32, 2, 2, -1, -1, -0.5)),
                  INFINITY, NAN, INFINITY, NAN, NAN);
    tn_tensor *a = VECTOR(TN_F32, 0, -2.5, 1, 1, 2, INFINITY, INFINITY);
    tn_tensor *x = VECTOR(TN_F32, 1, 0, 0, INFINITY, -1, 5, INFINITY);
    EXPECT_VALUES(tn_igamma(a, x), NAN, NAN, 0, 1, NAN, 0, NAN);
    EXPECT_VALUES(tn_igammac(a, x), NAN, NAN, 1, 0, NAN, 1, NAN);
    EXPECT_VALUES(
        tn_incomplete_beta(VECTOR(TN_F32, 2, 2, 2, 0), tn_num(3), VECTOR(TN_F32, 0, 1, 1.5, 0.5)),
        0, 1, NAN, NAN);
}

/* Terms on both sides of 0, one by one. Around a half they nearly cancel for an odd exponent. */
TEST(zeta_of_negative_q_is_the_plain_sum) {
    const double shifts[] = {-0.25, -1e-9, -3.75, -2.5, -2.5 + 1e-3, -2.5 - 1e-5};
    for (int s = 2; s <= 7; s++) {
        for (int i = 0; i < COUNT_OF(shifts); i++) {
            Real sum = 0;
            for (int k = 0; k < 8; k++) sum += powl((Real)shifts[i] + k, -s);
            sum += reference_zeta(s, (Real)shifts[i] + 8);
            expect_relative(tn_zeta(F64(s), F64(shifts[i])), sum, 1e-12);
        }
    }
}

TEST(zeta_survives_the_rounding_of_q_plus_one) {
    const double q = -0.49999525620380053;
    expect_relative(tn_zeta(F64(87), F64(q)), powl(q, -87) + powl(1.0L + q, -87), 1e-12);
}

/* The values are mpmath's. The factorial and the power are each far out of range. */
TEST(polygamma_of_huge_order) {
    expect_relative(tn_polygamma(F64(500), F64(200)), -2.030813624949106692e-19L, 1e-12);
    expect_relative(tn_polygamma(F64(2000001), F64(735700)), 4.595269417190250437e+67L, 1e-12);
}

static const double parameters[] = {1e-300, 1e-9, 0.3, 0.5, 1, 7, 31.9, 32, 199, 200, 5000, 2e6};
static const double deviations[] = {-25, -3, -0.5, 0, 0.5, 3, 25};

/* All points of one call, so that lanes take different methods side by side. */
TEST(incomplete_gamma_at_every_scale) {
    enum { COUNT = COUNT_OF(parameters) * COUNT_OF(deviations) };
    double a[COUNT], x[COUNT], lower[COUNT], upper[COUNT];
    for (int i = 0; i < COUNT; i++) {
        a[i] = parameters[i % COUNT_OF(parameters)];
        x[i] = fabs(a[i] + sqrt(a[i] + 0.1) * deviations[i / COUNT_OF(parameters)]);
    }
    tn_tensor *shapes = tn_from_data(TN_F64, TN_SHAPE(COUNT), a);
    tn_tensor *limits = tn_from_data(TN_F64, TN_SHAPE(COUNT), x);
    EXPECT_OK(tn_read(tn_igamma(shapes, limits), lower, sizeof lower));
    EXPECT_OK(tn_read(tn_igammac(shapes, limits), upper, sizeof upper));
    for (int i = 0; i < COUNT; i++) {
        expect_relative(F64(lower[i]), reference_igamma(a[i], x[i]), 1e-12);
        expect_relative(F64(upper[i]), reference_igammac(a[i], x[i]), 1e-12);
        EXPECT_SAME(tn_igamma(F64(a[i]), F64(x[i])), F64(lower[i]));
        EXPECT_SAME(tn_igammac(F64(a[i]), F64(x[i])), F64(upper[i]));
    }
}

/* f32 has a series of fixed length, which gives way to the other methods near x = 12 + a / 2. */
LOOP_TEST(incomplete_gamma_around_the_short_series, 8) {
    enum { COUNT = 141 };
    const float a = (float[]){1e-6F, 0.1F, 1, 2.5F, 9, 20, 31.9F, 32}[_i];
    float x[COUNT], lower[COUNT], upper[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = (float)(i * 37 % COUNT + 8) / 4;
    tn_tensor *shape = VECTOR(TN_F32, a), *limits = tn_from_data(TN_F32, TN_SHAPE(COUNT), x);
    EXPECT_OK(tn_read(tn_igamma(shape, limits), lower, sizeof lower));
    EXPECT_OK(tn_read(tn_igammac(shape, limits), upper, sizeof upper));
    for (int i = 0; i < COUNT; i++) {
        expect_relative(F64(lower[i]), reference_igamma(a, x[i]), 2e-7);
        expect_relative(F64(upper[i]), reference_igammac(a, x[i]), 2e-7);
        EXPECT_SAME(tn_igamma(shape, VECTOR(TN_F32, x[i])), VECTOR(TN_F32, lower[i]));
        EXPECT_SAME(tn_igammac(shape, VECTOR(TN_F32, x[i])), VECTOR(TN_F32, upper[i]));
    }
}

LOOP_TEST(incomplete_beta_at_every_scale, COUNT_OF(parameters)) {
    for (int j = 0; j < COUNT_OF(parameters); j++) {
        const double a = parameters[_i], b = parameters[j], mean = (a + 0.1) / (a + b + 0.2);
        for (int k = 1; k < COUNT_OF(deviations) - 1; k++) {
            const double x = mean + deviations[k] * sqrt(mean * (1 - mean) / (a + b + 1));
            if (x > 0 && x < 1)
                expect_relative(tn_incomplete_beta(F64(a), F64(b), F64(x)),
                                reference_incomplete_beta(a, b, x), 1e-12);
        }
    }
}

TEST(the_largest_parameters_give_a_step) {
    tn_tensor *top = F64(DBL_MAX);
    EXPECT_NEAR(tn_igamma(top, VECTOR(TN_F64, DBL_MAX / 2, DBL_MAX)), 1e-12, 0, 0.5);
    EXPECT_NEAR(tn_incomplete_beta(top, top, VECTOR(TN_F64, 0.499, 0.5, 0.501)), 1e-12, 0, 0.5, 1);
}

/* Against differences of the reference for whichever tail is the smaller. */
LOOP_TEST(igamma_gradients_at_every_scale, COUNT_OF(parameters) - 1) {
    const Real a = parameters[_i + 1];
    for (int k = 1; k < COUNT_OF(deviations) - 1; k++) {
        const Real x = (double)fabsl(a + sqrtl(a + 0.1) * deviations[k]);
        const bool upper = reference_igamma(a, x) > 0.5;
        Real (*tail)(Real, Real) = upper ? reference_igammac : reference_igamma;
        tn_tensor *sources[] = {F64(a), F64(x)}, *gradients[2];
        tn_tape *tape = tn_tape_begin(sources, 2);
        tn_tensor *y = (upper ? tn_igammac : tn_igamma)(sources[0], sources[1]);
        EXPECT_OK(tn_gradients(tape, y, gradients, 2));
        const Real da = 1e-5L * fminl(a, sqrtl(a)), dx = 1e-5L * fminl(x, sqrtl(x));
        expect_relative(gradients[0], (tail(a + da, x) - tail(a - da, x)) / (2 * da), 1e-8);
        expect_relative(gradients[1], (tail(a, x + dx) - tail(a, x - dx)) / (2 * dx), 1e-8);
    }
}

TEST(igamma_has_mixed_second_derivatives) {
    tn_tensor *a = F64(2.5), *x = F64(1.5);
    tn_tape *in_a = tn_tape_begin(&a, 1), *in_x = tn_tape_begin(&x, 1);
    tn_tape *also_in_a = tn_tape_begin(&a, 1);
    tn_tensor *y = tn_igamma(a, x);
    tn_tensor *slope = gradient_of(in_a, y), *density = gradient_of(in_x, y), *second;
    const Real mixed =
        powl(1.5, 1.5) * expl(-1.5) / tgammal(2.5) * (logl(1.5) - reference_digamma(2.5));
    expect_relative(gradient_of(in_x, slope), mixed, 1e-12);
    expect_relative(gradient_of(in_a, density), mixed, 1e-12);
    REFUSES(tn_gradients(also_in_a, slope, &second, 1), TN_ERROR_ARGUMENT, "no gradient");
}

TEST(gradients_at_the_ends_of_the_domain) {
    tn_tensor *a = VECTOR(TN_F64, 0.5, 1, 2), *x = VECTOR(TN_F64, 0, 0, 0);
    tn_tape *in_a = tn_tape_begin(&a, 1), *in_x = tn_tape_begin(&x, 1);
    EXPECT_VALUES(gradient_of(in_a, tn_igamma(a, x)), 0, 0, 0);
    EXPECT_VALUES(gradient_of(in_x, tn_igamma(a, x)), INFINITY, 1, 0);
    EXPECT_VALUES(gradient_of(in_x, tn_incomplete_beta(a, tn_num(3), x)), INFINITY, 3, 0);
}

LOOP_TEST(a_repeated_order_changes_no_bit, 2) {
    const tn_dtype dtype = _i ? TN_F64 : TN_F32;
    tn_tensor *x = VECTOR(dtype, 0.3, 7.7, -2.25, -3, 1e12, INFINITY, NAN);
    tn_tensor *all = tn_polygamma(VECTOR(dtype, 0, 1, 2, 3), tn_expand_dims(x, 1));
    for (int n = 0; n <= 3; n++)
        EXPECT_SAME(tn_polygamma(tn_int(n), x),
                    tn_reshape(tn_slice(all, 1, n, n + 1, 1), TN_SHAPE(7)));
}

TEST(second_derivatives_at_the_ends_of_the_domain) {
    tn_tensor *a = VECTOR(TN_F64, 0.5, 1, 1.5, 2, 3), *x = VECTOR(TN_F64, 0, 0, 0, 0, 0);
    tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(&x, 1);
    EXPECT_VALUES(gradient_of(outer, gradient_of(inner, tn_igamma(a, x))), -INFINITY, -1, INFINITY,
                  1, 0);
    tn_tensor *from_zero = tn_incomplete_beta(a, tn_num(3), x);
    tn_tensor *from_one = tn_incomplete_beta(tn_num(3), a, tn_subtract(tn_num(1), x));
    EXPECT_VALUES(gradient_of(outer, gradient_of(inner, from_zero)), -INFINITY, -6, INFINITY, 12,
                  0);
    EXPECT_VALUES(gradient_of(outer, gradient_of(inner, from_one)), INFINITY, 6, -INFINITY, -12, 0);
}

static tn_tensor *third_derivative(tn_tape *const tapes[3], tn_tensor *y) {
    return gradient_of(tapes[0], gradient_of(tapes[1], gradient_of(tapes[2], y)));
}

TEST(third_derivatives_at_the_ends_of_the_domain) {
    tn_tensor *a = VECTOR(TN_F64, 2, 3), *x = VECTOR(TN_F64, 0, 0);
    tn_tape *tapes[3];
    for (int i = 0; i < 3; i++) tapes[i] = tn_tape_begin(&x, 1);
    EXPECT_VALUES(third_derivative(tapes, tn_igamma(a, x)), -2, 1);
    EXPECT_VALUES(third_derivative(tapes, tn_incomplete_beta(a, tn_num(3), x)), -48, 60);
}

LOOP_TEST(digamma_has_a_gradient_across_the_poles, 2) {
    const tn_dtype dtype = _i ? TN_F64 : TN_F32;
    const double points[] = {-1000.25, -7.5, -1 - 0x1p-20, -0.375, -0x1p-40, 0x1p-40, 1.5, 0x1p100};
    for (int i = 0; i < COUNT_OF(points); i++) {
        tn_tensor *x = SCALAR(dtype, points[i]);
        tn_tape *tape = tn_tape_begin(&x, 1);
        expect_relative(gradient_of(tape, tn_digamma(x)), reference_polygamma(1, points[i]),
                        _i ? 1e-12 : 1e-6);
    }
}

TEST(a_zero_gradient_stays_zero_at_a_pole) {
    tn_tensor *x = VECTOR(TN_F32, 0, -1), *zeros = VECTOR(TN_F32, 0, 0), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *results[] = {
        tn_log_gamma(x),       tn_digamma(x),   tn_polygamma(tn_num(1), x),
        tn_zeta(tn_num(2), x), tn_igamma(x, x), tn_incomplete_beta(tn_num(0.5), tn_num(1), x)};
    for (int i = 0; i < COUNT_OF(results); i++) {
        EXPECT_OK(tn_vjp(tape, results[i], zeros, &gradient, 1));
        EXPECT_VALUES(gradient, 0, 0);
    }
}
