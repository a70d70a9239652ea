/* Records for tenon/hyperbolic.h. */
#include "test/harness/harness.h"

static const Record records[] = {
    {UNARY(tanh, .real = tanhl, .value = ctanhl), .dtypes = FLOATS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)
