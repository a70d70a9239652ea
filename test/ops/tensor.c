/* Records for tenon/tensor.h. */
#include "test/harness/harness.h"

static Value itself(Value x) { return x; }

static Value zero(Value x) { return (void)x, 0; }
static Value one(Value x) { return (void)x, 1; }

static tn_tensor *sevens_like(tn_tensor *x) { return tn_full_like(x, 7); }
static Value seven(const Trial *t, const Value *x) { return (void)x, t->dtype == TN_BOOL ? 1 : 7; }

static const Record records[] = {
    {UNARY(copy, .value = itself), .dtypes = ANYTHING, .gradient = DIFFERENTIABLE},
    {UNARY(zeros_like, .value = zero), .dtypes = BOOLS | NUMBERS, .gradient = ZERO_GRADIENT},
    {UNARY(ones_like, .value = one), .dtypes = BOOLS | NUMBERS, .gradient = ZERO_GRADIENT},
    {.name = "full_like",
     .unary = {.function = sevens_like},
     .element = seven,
     .dtypes = BOOLS | NUMBERS,
     .gradient = ZERO_GRADIENT},
};
RECORDS(records)
