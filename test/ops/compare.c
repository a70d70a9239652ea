/* Records for tenon/compare.h. */
#include "test/harness/harness.h"

static Value equal(Value x, Value y) { return x == y; }
static Value not_equal(Value x, Value y) { return x != y; }
static Real less(Real x, Real y) { return x < y; }
static Real less_equal(Real x, Real y) { return x <= y; }
static Real greater(Real x, Real y) { return x > y; }
static Real greater_equal(Real x, Real y) { return x >= y; }

static void draw_where(Trial *t) {
    tn_shape shape = draw_shape(t, 0, 4);
    int64_t whole = draw_integer(t, 0, 2);
    for (int i = 0; i < 3; i++)
        draw_operand(t, i == 0 ? TN_BOOL : t->dtype,
                     i == whole ? shape : draw_broadcastable(t, shape));
}

static Value chosen(const Trial *t, const Value *x) {
    (void)t;
    return x[0] != 0 ? x[1] : x[2];
}

static void where_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 3);
    REFUSES(tn_where(x, x, x), TN_ERROR_DTYPE, "bool");
    REFUSES(tn_where(ONES(TN_BOOL, 2), x, x), TN_ERROR_SHAPE, "[2]");
}

#define PREDICATE .result_dtype = gives_bool, .gradient = NO_GRADIENT

static const Record records[] = {
    {BINARY(equal, .value = equal), .dtypes = ANYTHING, PREDICATE},
    {BINARY(not_equal, .value = not_equal), .dtypes = ANYTHING, PREDICATE},
    {BINARY(less, .real = less), .dtypes = REALS | QUANTIZED, PREDICATE},
    {BINARY(less_equal, .real = less_equal), .dtypes = REALS | QUANTIZED, PREDICATE},
    {BINARY(greater, .real = greater), .dtypes = REALS | QUANTIZED, PREDICATE},
    {BINARY(greater_equal, .real = greater_equal), .dtypes = REALS | QUANTIZED, PREDICATE},
    {TERNARY(where), .draw = draw_where, .element = chosen, .dtypes = ANYTHING,
     .gradient = DIFFERENTIABLE, .refusals = where_refusals},
};
RECORDS(records)
