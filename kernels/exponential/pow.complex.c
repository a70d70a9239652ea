/* x^y = exp(y log x). That magnifies the rounding of log x, so it runs in the next wider type. */
#include "kernels/exponential/slots.h"
#include "kernels/loops/map_complex_pairs.h"

/* Up to this exponent, a whole power is a product, so that i^2 is exactly -1. */
enum { LARGEST_MULTIPLIED = 64 };

static double complex whole_power(long double complex x, int exponent) {
    long double complex result = 1;
    for (int bits = exponent < 0 ? -exponent : exponent; bits; bits >>= 1) {
        if (bits & 1) result *= x;
        x *= x;
    }
    return (double complex)(exponent < 0 ? 1 / result : result);
}

static double complex power(double complex x, double complex y) {
    double real = creal(y);
    if (y == 0) return 1;
    if (x == 0 && real > 0) return 0;
    if (x == 0) return real < 0 && cimag(y) == 0 ? INFINITY : complex_number(NAN, NAN);
    double size = fabs(creal(x)) + fabs(cimag(x));
    bool products_fit = size > 0x1p-250 && size < 0x1p250;
    if (products_fit && fabs(real) <= LARGEST_MULTIPLIED && y == (int)real)
        return whole_power(x, (int)real);
    return (double complex)BY_PRECISION(cpow, cpowl)(x, y);
}

static const char *run_pow(const map_run *run) { return map_each_complex_pair(run, power); }

PROVIDE_KERNELS(dtype) { exponential_slots[dtype].pow = run_pow; }
