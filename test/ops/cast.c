/* Records for tenon/cast.h. */
#include "test/harness/harness.h"

enum { TARGETS = TN_C128 + 1 };

/* Finite differences cannot see through a narrowing, so wide gradient trials stay wide. */
static void draw_cast(Trial *t) {
    bool stays_wide = t->size == TINY && part_dtype(t->dtype) == TN_F64;
    if (stays_wide)
        t->to = t->round % 2 ? TN_F64 : TN_C128;
    else
        t->to = (t->dtype + t->round) % TARGETS;
    draw_operand(t, t->dtype, draw_shape(t, 0, 3));
}

static tn_tensor *call_cast(Trial *t, tn_tensor **x) { return tn_cast(x[0], t->to); }

static Value converted(const Trial *t, const Value *x) {
    if (!among(t->dtype, INEXACTS) || !among(t->to, INTEGERS)) return round_in(t->to, x[0]);
    Real whole = truncl(creall(x[0]));
    return isnan(whole) ? 0 : fminl(fmaxl(whole, lowest_in(t->to)), highest_in(t->to));
}

static void cast_refusals(Trial *t) {
    REFUSES(tn_cast(ONES(t->dtype, 2), TN_QU8), TN_ERROR_DTYPE, "tn_quantize");
    REFUSES(tn_cast(ONES(t->dtype, 2), TN_NO_DTYPE), TN_ERROR_DTYPE, "");
    REFUSES(tn_cast(ONES(t->dtype, 2), (tn_dtype)99), TN_ERROR_DTYPE, "");
}

static const Record records[] = {
    {.name = "cast",
     .dtypes = BOOLS | NUMBERS,
     .draw = draw_cast,
     .call = call_cast,
     .element = converted,
     .result_dtype = gives_requested,
     .rounds = TARGETS,
     .gradient = DIFFERENTIABLE,
     .refusals = cast_refusals},
};
RECORDS(records)

/* Each value lies just past a tie of the target, which a detour through f32 or f64 would land on.
 */
TEST(cast_rounds_once) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_VALUES(tn_cast(SCALAR(TN_F64, 1 + 0x1p-11 + 0x1p-40), TN_F16), 1 + 0x1p-10);
        EXPECT_VALUES(tn_cast(SCALAR(TN_F64, 1 + 0x1p-8 + 0x1p-40), TN_BF16), 1 + 0x1p-7);
        EXPECT_VALUES(tn_cast(SCALAR(TN_I32, 0x1p30L + 0x1p22L + 1), TN_BF16), 0x1p30 + 0x1p23);
        EXPECT_VALUES(tn_cast(SCALAR(TN_I64, 0x1p62L + 0x1p38L + 1), TN_F32), 0x1p62 + 0x1p39);
        EXPECT_VALUES(tn_cast(SCALAR(TN_U64, 0x1p63L + 0x1p55L + 1), TN_BF16), 0x1p63 + 0x1p56);
    }
}

TEST(cast_saturates_at_the_edge_of_each_integer) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (tn_dtype to = TN_I8; to <= TN_U64; to++) {
            Real low = lowest_in(to), high = highest_in(to);
            EXPECT_VALUES(tn_cast(VECTOR(TN_F32, high + 1, low, 2 * low - 1), to), high, low, low);
            EXPECT_VALUES(tn_cast(VECTOR(TN_F64, high + 1, low, 2 * low - 1), to), high, low, low);
        }
    }
}

/* Whole steps and a last part. 2^31 - 128 is the last f32 that i32 holds. */
LOOP_TEST(a_long_run_saturates_in_every_place, 2) {
    enum { COUNT = 203 };
    static const Real values[] = {NAN,      INFINITY, -INFINITY, 0x1p31L, 0x1p31L - 128,
                                  -0x1p31L, -0.75L,   127.5L,    -128.5L, 255.5L,
                                  32768,    65535.5L, -32769};
    Array x = host_array(_i ? TN_F64 : TN_F32, TN_SHAPE(COUNT));
    for (int i = 0; i < COUNT; i++) x.at[i] = values[i % COUNT_OF(values)];
    for (tn_dtype to = TN_I8; to <= TN_U64; to++) {
        Array whole = host_array(to, TN_SHAPE(COUNT));
        for (int i = 0; i < COUNT; i++) {
            const Real value = truncl(creall(x.at[i]));
            whole.at[i] = isnan(value) ? 0 : fminl(fmaxl(value, lowest_in(to)), highest_in(to));
        }
        for (int isa = 0; use_nth_isa(isa); isa++)
            EXPECT_SAME(tn_cast(tensor_of(&x), to), tensor_of(&whole));
    }
}

LOOP_TEST(one_far_value_in_a_long_run_keeps_its_64_bits, 2) {
    enum { COUNT = 1200 };
    Array x = host_array(_i ? TN_F64 : TN_F32, TN_SHAPE(COUNT));
    Array whole = host_array(TN_I64, TN_SHAPE(COUNT));
    for (int i = 0; i < COUNT; i++) {
        x.at[i] = i % 2 ? i + 0.75L : -i - 0.75L;
        whole.at[i] = i % 2 ? i : -i;
    }
    x.at[300] = whole.at[300] = 0x1p31L;
    x.at[1199] = whole.at[1199] = -0x1p40L;
    x.at[600] = NAN;
    whole.at[600] = 0;
    for (int isa = 0; use_nth_isa(isa); isa++)
        EXPECT_SAME(tn_cast(tensor_of(&x), TN_I64), tensor_of(&whole));
}

LOOP_TEST(every_half_survives_a_round_trip, 2) {
    tn_dtype half = _i ? TN_BF16 : TN_F16;
    uint16_t *bits = host_alloc(sizeof *bits << 16);
    for (int i = 0; i < 1 << 16; i++) bits[i] = (uint16_t)i;
    tn_tensor *x = tn_from_data(half, TN_SHAPE(1 << 16), bits);
    Array values = array_of(x);
    values.dtype = TN_F32;
    tn_tensor *wide = tensor_of(&values);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_SAME(tn_cast(x, TN_F32), wide);
        EXPECT_SAME(tn_cast(wide, half), x);
    }
}
