/* Records for tenon/complex.h. */
#include "test/harness/harness.h"

static const Record records[] = {
    {UNARY(conjugate, .value = conjl), .dtypes = ANYTHING, .gradient = DIFFERENTIABLE},
};
RECORDS(records)
