/* Records for tenon/rounding.h. */
#include "test/harness/harness.h"

static const Record records[] = {
    {UNARY(floor, .real = floorl), .dtypes = FLOATS, .gradient = ZERO_GRADIENT},
    {UNARY(ceil, .real = ceill), .dtypes = FLOATS, .gradient = ZERO_GRADIENT},
    {UNARY(round, .real = rintl), .dtypes = REALS, .gradient = ZERO_GRADIENT},
    {UNARY(round_int, .real = rintl), .dtypes = FLOATS, .gradient = ZERO_GRADIENT},
};
RECORDS(records)

TEST(halves_round_to_even) {
    for (int isa = 0; use_nth_isa(isa); isa++)
        EXPECT_VALUES(
            tn_round(VECTOR(TN_F32, 0.5, 1.5, -2.5, 0x1.fffffep-2, 0x1p23 - 0.5, 0x1p23 + 1)), 0, 2,
            -2, 0, 0x1p23, 0x1p23 + 1);
}
