/* Records for tenon/tensor.h. */
#include "test/harness/harness.h"

static Value itself(Value x) { return x; }

static const Record records[] = {
    {UNARY(copy, .value = itself), .dtypes = ANYTHING, .gradient = DIFFERENTIABLE},
};
RECORDS(records)
