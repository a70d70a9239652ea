/* Records for tenon/logic.h. */
#include "test/harness/harness.h"

static Integer negation(Integer x) { return !x; }
static Integer complement(Integer x) { return ~x; }
static Integer both(Integer x, Integer y) { return x & y; }
static Integer either(Integer x, Integer y) { return x | y; }
static Integer differ(Integer x, Integer y) { return x ^ y; }

static int width_of(const Trial *t) { return 8 * (int)tn_dtype_size(t->dtype); }

static Real shift_factor(const Trial *t, Value count) {
    return ldexpl(1, creall(count) >= 0 && creall(count) < width_of(t) ? (int)count : width_of(t));
}
static Value shifted_left(const Trial *t, const Value *x) {
    return wrap_in(t->dtype, (Integer)fmodl(creall(x[0]) * shift_factor(t, x[1]), 0x1p64L));
}
static Value shifted_right(const Trial *t, const Value *x) {
    return floorl(creall(x[0]) / shift_factor(t, x[1]));
}

static Value set_bits(const Trial *t, const Value *x) {
    int count = 0;
    for (int bit = 0; bit < width_of(t); bit++) count += (int)((Integer)creall(x[0]) >> bit & 1);
    return count;
}

static tn_dtype gives_u8(const Trial *t) {
    (void)t;
    return TN_U8;
}

#define ON_BOOLS .dtypes = BOOLS, .gradient = NO_GRADIENT
#define ON_BITS .dtypes = INTEGERS, .gradient = NO_GRADIENT

static const Record records[] = {
    {UNARY(logical_not, .integer = negation), ON_BOOLS},
    {BINARY(logical_and, .integer = both), ON_BOOLS},
    {BINARY(logical_or, .integer = either), ON_BOOLS},
    {BINARY(logical_xor, .integer = differ), ON_BOOLS},
    {UNARY(bitwise_invert, .integer = complement), ON_BITS},
    {BINARY(bitwise_and, .integer = both), ON_BITS},
    {BINARY(bitwise_or, .integer = either), ON_BITS},
    {BINARY(bitwise_xor, .integer = differ), ON_BITS},
    {BINARY(left_shift), .element = shifted_left, .domain[1] = {.low = 0, .high = 70}, ON_BITS},
    {BINARY(right_shift), .element = shifted_right, .domain[1] = {.low = 0, .high = 70}, ON_BITS},
    {UNARY(population_count), .element = set_bits, .result_dtype = gives_u8, ON_BITS},
};
RECORDS(records)

TEST(any_byte_but_zero_is_true) {
    static uint8_t bytes[] = {0, 1, 2, 128};
    tn_tensor *x = tn_wrap(TN_BOOL, TN_SHAPE(4), NULL, bytes, NULL, NULL);
    tn_tensor *yes = ONES(TN_BOOL, 4);
    EXPECT_VALUES(tn_logical_not(x), 1, 0, 0, 0);
    EXPECT_VALUES(tn_logical_and(x, yes), 0, 1, 1, 1);
    EXPECT_VALUES(tn_logical_xor(x, yes), 1, 0, 0, 0);
    EXPECT_VALUES(tn_equal(x, yes), 0, 1, 1, 1);
    EXPECT_VALUES(tn_not_equal(x, yes), 1, 0, 0, 0);
    EXPECT_VALUES(tn_logical_or(x, x), 0, 1, 1, 1);
}
