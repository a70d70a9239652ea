/* Hurwitz's zeta(s, q), the sum of (q + k)^-s over k >= 0, and polygamma(n, x), which is
 * (-1)^(n + 1) n! zeta(n + 1, x). This takes the lanes that zeta.f64.c cannot, one at a time. */
#include <math.h>
#include <stdbool.h>

#include "kernels/special/scalar.h"
#include "kernels/special/stirling.h"

/* Up to this exponent, repeated squaring is accurate enough. */
enum { MOST_SQUARED = 64 };

/* e - M_E */
static const double E_LOW = 0x1.4d57ee2b1013ap-53;

static bool is_whole(double x) { return x == floor(x); }
static bool is_even(double x) { return is_whole(x / 2); }

/* (q / (q + k))^s */
static double relative_term(double s, double q, int k) {
    if (s > MOST_SQUARED || s != (int)s) return exp(-s * log1p(k / q));
    double power = 1, base = q / (q + k);
    for (int bits = (int)s; bits; bits >>= 1) {
        if (bits & 1) power *= base;
        base *= base;
    }
    return power;
}

/* w^s zeta(s, w) - w / (s - 1) by the Euler-Maclaurin formula, for w >= s + 8. */
static double euler_maclaurin(double s, double w) {
    const double r = 1 / w;
    double sum = 0.5, factor = s * r / 2;
    for (int k = 0; k < BERNOULLI_COUNT; k++) {
        sum += even_bernoulli[k] * factor;
        factor *= (s + 2 * k + 1) * r * ((s + 2 * k + 2) * r) / ((2 * k + 3) * (2 * k + 4));
    }
    return sum;
}

/* q^s zeta(s, q) / max(q, 1), which neither overflows nor underflows. Until the formula above
 * applies, each term is under half of the one before or few remain, so the loop is short. */
static double relative_zeta(double s, double q) {
    const double unit = fmax(q, 1);
    double sum = 0, term = 1;
    int k = 0;
    while (q + k < s + 8) {
        sum += term;
        term = relative_term(s, q, ++k);
        if (term * (1 + (q + k) / (s - 1)) < 0x1p-56) return sum / unit;
    }
    return (sum + term * euler_maclaurin(s, q + k)) / unit + term * ((q + k) / unit) / (s - 1);
}

/* (n / (e q))^(n / 2). The power magnifies an error in the base n times, so that has two parts. */
static double root_of_stirling_power(double n, double q) {
    const double ratio = n / q, base = ratio / M_E, power = pow(base, n / 2);
    if (!isnormal(power)) return power;
    const double residual = fma(-base, M_E, ratio) - base * E_LOW + fma(-ratio, q, n) / q;
    return power * exp(n / 2 * (residual / ratio));
}

/* n! zeta(n + excess, q) for a positive, finite q. The two factors may be out of range alone. */
static double weighted_zeta(double n, double excess, double q) {
    const double rest = relative_zeta(n + excess, q) * pow(q, q < 1 ? -excess : 1 - excess);
    if (n == 0) return rest;
    const double root = root_of_stirling_power(n, q);
    return root * (rest / poisson_peak(n)) * root;
}

/* n! (zeta(s, above) - zeta(s, below)), where s = n + excess and above + below = 1. Close to 1/2
 * the two cancel, and Taylor's series takes over. */
static double weighted_difference(double n, double excess, double above, double below) {
    const double s = n + excess, offset = 0.5 - below;
    if (offset == 0) return 0;
    if (s * fabs(offset) < 4e-4) {
        const double first = weighted_zeta(n, excess + 1, 0.5);
        const double third = weighted_zeta(n, excess + 3, 0.5) / 6;
        return -2 * s * offset * (first + (s + 1) * offset * (s + 2) * offset * third);
    }
    /* `above` may have been rounded, which the cancellation would magnify. */
    const double correction = exp(-s * (1 - above - below) / above);
    const double difference =
        weighted_zeta(n, excess, above) * correction - weighted_zeta(n, excess, below);
    return isnan(difference) ? copysign(INFINITY, -offset) : difference;
}

/* The same for any q. A negative q needs a whole exponent; its terms are those on either side of 0,
 * less those beyond q. */
static double weighted_zeta_anywhere(double n, double excess, double q) {
    if (q == INFINITY) return 0;
    if (q > 0) return weighted_zeta(n, excess, q);
    const bool even = is_even(n) == is_even(excess);
    if (!is_whole(excess) || !isfinite(q)) return NAN;
    if (is_whole(q)) return even ? INFINITY : NAN;

    const double above = q - floor(q), below = ceil(q) - q;
    const double both_sides =
        even ? weighted_zeta(n, excess, above) + weighted_zeta(n, excess, below)
             : weighted_difference(n, excess, above, below);
    if (isinf(both_sides)) return both_sides;
    const double beyond = weighted_zeta(n, excess, 1 - q);
    return even ? both_sides - beyond : both_sides + beyond;
}

double scalar_zeta(double s, double q) {
    if (!(s >= 1) || isnan(q)) return NAN;
    if (s == 1) return INFINITY;
    if (s == INFINITY) return q > 0 ? pow(q, -s) : NAN;
    return weighted_zeta_anywhere(0, s, q);
}

double scalar_polygamma(double n, double x) {
    if (n < 1 || !isfinite(n) || !is_whole(n)) return NAN;
    const double size = weighted_zeta_anywhere(n, 1, x);
    return is_even(n) ? -size : size;
}
