/* Records for tenon/trigonometric.h. */
#include "test/harness/harness.h"

static const Record records[] = {
    {UNARY(sin, .real = sinl, .value = csinl), .dtypes = FLOATS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(cos, .real = cosl, .value = ccosl), .dtypes = FLOATS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)
