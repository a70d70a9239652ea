/* Records for tenon/exponential.h. */
#include "test/harness/harness.h"

static const Record records[] = {
    {UNARY(exp, .real = expl, .value = cexpl), .dtypes = FLOATS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(log, .real = logl, .value = clogl), .dtypes = FLOATS,
     .domain[0] = {.low = 0.1, .high = 8}, .ulps = 2, .gradient = DIFFERENTIABLE},
};
RECORDS(records)
