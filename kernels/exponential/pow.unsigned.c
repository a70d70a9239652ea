#include "kernels/exponential/slots.h"
#include "kernels/loops/map.h"

/* By squaring, for as many bits as the largest exponent has. */
INLINE vec power(operands in) {
    vec result = splat(1), square = in.x;
    for (vec bits = in.y; any((mask)(bits != 0)); bits >>= 1) {
        result = choose((mask)((bits & 1) == 0), result, times(result, square));
        square = times(square, square);
    }
    return result;
}

INLINE mask exponent_is_negative(operands in) { return (ivec)in.y < 0; }

static const char *run_unsigned(const map_run *run) { return map(run, 2, power); }
static const char *run_signed(const map_run *run) {
    return map_checked(run, 2, power, exponent_is_negative, "an integer has a negative exponent");
}

PROVIDE_KERNELS(dtype) {
    exponential_slots[dtype].pow = dtype_in(dtype, DTYPES_SIGNED) ? run_signed : run_unsigned;
}
