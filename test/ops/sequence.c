/* Records for tenon/sequence.h. */
#include <float.h>

#include "test/harness/harness.h"

static Real operand(const Trial *t, int i) { return creall(t->in[i].at[0]); }

static void add_scalar(Trial *t, Real value) {
    draw_operand(t, t->dtype, TN_SCALAR)->at[0] = round_in(t->dtype, value);
}

/* Floats are multiples of 1/4, so that no rounding decides the length. */
static void draw_range(Trial *t) {
    const bool whole = !among(t->dtype, INEXACTS);
    const Real reach = t->size == LARGE ? 70000 : t->size == TINY ? 4 : 100;
    const Real top = fminl(reach, highest_in(t->dtype)), grain = whole ? 1 : 0.25;
    const bool is_signed = lowest_in(t->dtype) < 0, down = is_signed && one_in(t, 2);
    const Real low = is_signed ? -rintl(draw_real(t, top / 2, top)) : draw_integer(t, 0, 1);
    const Real high = t->round == 1 && t->size != LARGE ? low : rintl(draw_real(t, top / 2, top));
    add_scalar(t, down ? high : low);
    add_scalar(t, down ? low : high);
    add_scalar(t, draw_integer(t, 1, 7) * (down ? -grain : grain));
}

static tn_tensor *call_range(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_range(x[0], x[1], x[2]);
}

static void range_reference(Trial *t) {
    const Real start = operand(t, 0), limit = operand(t, 1), delta = operand(t, 2);
    int64_t count = 0;
    while ((limit - (start + count * delta)) * delta > 0) count++;
    Array *y = add_result(t, t->dtype, TN_SHAPE(count));
    for (int64_t i = 0; i < count; i++) y->at[i] = start + i * delta;
}

static void range_refusals(Trial *t) {
    tn_tensor *zero = SCALAR(t->dtype, 0), *one = SCALAR(t->dtype, 1);
    REFUSES(tn_range(zero, zero, zero), TN_ERROR_RANGE, "zero");
    REFUSES(tn_range(one, zero, one), TN_ERROR_RANGE, "1 to 0 by 1: the delta points away");
    REFUSES(tn_range(zero, one, tn_int(-1)), TN_ERROR_RANGE, "away");
    REFUSES(tn_range(zero, tn_num(NAN), one), TN_ERROR_RANGE, "finite");
    REFUSES(tn_range(zero, tn_num(INFINITY), one), TN_ERROR_RANGE, "finite");
    REFUSES(tn_range(zero, tn_num(1e30), one), TN_ERROR_RANGE, "2^63");
    REFUSES(tn_range(tn_int(INT64_MIN), tn_int(INT64_MAX), tn_int(1)), TN_ERROR_RANGE, "2^63");
    REFUSES(tn_range(zero, ONES(t->dtype, 1), one), TN_ERROR_SHAPE, "[1]");
    REFUSES(tn_range(zero, SCALAR(TN_I8, 1), one), TN_ERROR_DTYPE, "i8");
}

static void draw_linspace(Trial *t) {
    draw_operand(t, t->dtype, TN_SCALAR);
    draw_operand(t, t->dtype, TN_SCALAR);
    t->ints[0] = count_of_shape(draw_filled_shape(t, 0, 1));
}

static tn_tensor *call_linspace(Trial *t, tn_tensor **x) {
    return tn_linspace(x[0], x[1], t->ints[0]);
}

static void linspace_reference(Trial *t) {
    Array *y = add_summed_result(t, t->dtype, TN_SHAPE(t->ints[0]));
    for (int64_t i = 0; i < y->count; i++) {
        Real along = i ? (Real)i / (y->count - 1) : 0;
        y->at[i] = (1 - along) * operand(t, 0) + along * operand(t, 1);
        y->magnitude[i] = fabsl(operand(t, 0)) + fabsl(operand(t, 1));
    }
}

static void linspace_refusals(Trial *t) {
    tn_tensor *one = SCALAR(t->dtype, 1);
    REFUSES(tn_linspace(one, one, 0), TN_ERROR_ARGUMENT, "0");
    REFUSES(tn_linspace(one, one, INT64_MAX), TN_ERROR_SHAPE, "");
    REFUSES(tn_linspace(one, ONES(t->dtype, 2), 3), TN_ERROR_SHAPE, "[2]");
}

static const Record records[] = {
    {.name = "range",
     .dtypes = REALS,
     .draw = draw_range,
     .call = call_range,
     .reference = range_reference,
     .any_zero_sign = true,
     .gradient = ZERO_GRADIENT,
     .refusals = range_refusals},
    {.name = "linspace",
     .dtypes = FLOATS,
     .draw = draw_linspace,
     .call = call_linspace,
     .reference = linspace_reference,
     .ulps = 4,
     .any_zero_sign = true,
     .gradient = DIFFERENTIABLE,
     .refusals = linspace_refusals},
};
RECORDS(records)

TEST(the_distance_need_not_fit_the_dtype) {
    EXPECT_VALUES(tn_range(tn_int(INT64_MAX), tn_int(INT64_MIN), tn_int(INT64_MIN)), INT64_MAX, -1);
    EXPECT_VALUES(tn_range(tn_int(1), SCALAR(TN_U64, UINT64_MAX), SCALAR(TN_U64, 0x1p63)), 1,
                  0x1p63L + 1);
    EXPECT_VALUES(tn_range(tn_num(-0x1.8p1023), tn_num(0x1.cp1023), tn_num(0x1p1023)), -0x1.8p1023,
                  -0x1p1022, 0x1p1022, 0x1.8p1023);
    EXPECT_VALUES(tn_linspace(tn_num(-DBL_MAX), tn_num(DBL_MAX), 5), -DBL_MAX, -DBL_MAX / 2, 0,
                  DBL_MAX / 4 * 3 * 2.0L - DBL_MAX, DBL_MAX);
    EXPECT_VALUES(tn_linspace(SCALAR(TN_F16, -65504), tn_num(65504), 3), -65504, 0, 65504);
}

TEST(a_range_stops_short_of_a_limit_that_only_rounding_passes) {
    EXPECT_VALUES(tn_range(SCALAR(TN_F32, 0), tn_num(0.3), tn_num(0.1)), 0, 0.1, 0.2);
    EXPECT_VALUES(tn_range(tn_num(0), tn_num(0.9), tn_num(0.3)), 0, 0.3, 0.6);
}

TEST(tiny_distances_keep_their_terms) {
    EXPECT_VALUES(tn_range(tn_num(0), tn_num(1e-300), tn_num(1e300)), 0);
    EXPECT_VALUES(tn_linspace(tn_num(0), tn_num(DBL_TRUE_MIN), 4), 0, 0, DBL_TRUE_MIN,
                  DBL_TRUE_MIN);
}

TEST(linspace_hits_both_ends) {
    for (int count = 2; count < 100; count++) {
        tn_tensor *y = tn_linspace(tn_num(1e10), tn_num(0.1), count);
        EXPECT_VALUES(tn_slice(y, 0, 0, count, count - 1), 1e10, 0.1);
    }
    EXPECT_VALUES(tn_linspace(tn_num(1), tn_num(INFINITY), 3), 1, INFINITY, INFINITY);
}
