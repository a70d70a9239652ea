/* References for digamma, polygamma and zeta: direct sums, finished by the Euler-Maclaurin formula.
 */
#include <math.h>

#include "special_functions.h"

enum { CORRECTIONS = 7 };
static const Real bernoulli[CORRECTIONS] = {1.0L / 6,  -1.0L / 30,     1.0L / 42, -1.0L / 30,
                                            5.0L / 66, -691.0L / 2730, 7.0L / 6};

static bool is_whole(Real x) { return x == floorl(x); }

Real reference_digamma(Real x) {
    if (x == 0) return -1 / x;
    if (x < 0) {
        const Real pi = acosl(-1);
        return is_whole(x) ? NAN : reference_digamma(1 - x) - pi / tanl(pi * (x - roundl(x)));
    }
    Real sum = 0, power = 1;
    while (x < 20) sum -= 1 / x++;
    for (int k = 0; k < CORRECTIONS; k++) {
        power /= x * x;
        sum -= bernoulli[k] / (2 * k + 2) * power;
    }
    return sum + logl(x) - 1 / (2 * x);
}

/* exp(log_weight) zeta(s, q), for q > 0. */
static Real positive_zeta(Real s, Real q, Real log_weight) {
    Real sum = 0;
    while (q < 2 * s + 16) {
        Real term = expl(log_weight - s * logl(q));
        sum += term;
        if (term * (1 + q / (s - 1)) <= 1e-22L * sum) return sum;
        q++;
    }
    Real rest = q / (s - 1) + 0.5L, factor = s / (2 * q);
    for (int k = 0; k < CORRECTIONS; k++) {
        rest += bernoulli[k] * factor;
        factor *= (s + 2 * k + 1) * (s + 2 * k + 2) / ((2 * k + 3) * (2 * k + 4) * q * q);
    }
    return sum + rest * expl(log_weight - s * logl(q));
}

/* The same for zeta(s, q + step) - zeta(s, q), for a small step: term by term, and for the far
 * terms by the derivative. */
static Real zeta_change(Real s, Real q, Real step, Real log_weight) {
    if (step == 0) return 0;
    Real sum = 0;
    for (int k = 0; k < 20; k++)
        sum += expl(log_weight - s * logl(q + k)) * expm1l(-s * log1pl(step / (q + k)));
    return sum - s * step * positive_zeta(s + 1, q + 20 + step / 2, log_weight);
}

/* `sign` is (-1)^s, which a huge s has lost. */
static Real weighted_zeta(Real s, Real q, Real log_weight, int sign) {
    if (q > 0) return isinf(q) ? 0 : positive_zeta(s, q, log_weight);
    if (!is_whole(s) || !isfinite(q)) return NAN;
    if (is_whole(q)) return sign > 0 ? INFINITY : NAN;

    Real above = q - floorl(q), below = ceill(q) - q, sum;
    if (sign < 0 && s * fabsl(above - below) < 1e-2)
        sum = zeta_change(s, below, above - below, log_weight);
    else
        sum = positive_zeta(s, above, log_weight) + sign * positive_zeta(s, below, log_weight);
    if (isnan(sum)) return above < below ? INFINITY : -INFINITY;
    return isinf(sum) ? sum : sum - sign * positive_zeta(s, 1 - q, log_weight);
}

static int parity_sign(Real n) { return is_whole(n / 2) ? 1 : -1; }

Real reference_zeta(Real s, Real q) {
    if (isnan(s) || isnan(q) || s < 1) return NAN;
    if (s == 1) return INFINITY;
    if (isinf(s)) return q <= 0 ? NAN : q < 1 ? INFINITY : (Real)(q == 1);
    return weighted_zeta(s, q, 0, parity_sign(s));
}

Real reference_polygamma(Real n, Real x) {
    if (n == 0) return reference_digamma(x);
    if (!isfinite(n) || n < 0 || !is_whole(n)) return NAN;
    return -parity_sign(n) * weighted_zeta(n + 1, x, lgammal(n + 1), -parity_sign(n));
}
