/* Scalar functions that rest on Stirling's series for log Gamma. */
#include "kernels/special/stirling.h"

#include <math.h>

/* From here on the series is good to f64's precision. */
enum { ASYMPTOTIC_FROM = 8 };

/* The coefficient of x^-(2 k + 1) in log Gamma(x). */
static double stirling_coefficient(int k) {
    return even_bernoulli[k] / ((2 * k + 1) * (2 * k + 2));
}

double poisson_peak(double x) {
    if (x < ASYMPTOTIC_FROM) return exp(x * log(x) - x) / tgamma(x + 1);
    const double z = 1 / (x * x);
    double series = 0;
    for (int k = BERNOULLI_COUNT - 1; k >= 0; k--) series = series * z + stirling_coefficient(k);
    return exp(-series / x) / (sqrt(2 * M_PI) * sqrt(x));
}

/* With s = d / (2 a + d), the logarithm is 2 atanh(s), and d - 2 a s = d s. */
double deviance_nearby(double a, double d) {
    const double s = d / 2 / (a + d / 2), z = s * s;
    double series = 0, power = z;
    for (int k = 3; power > 0x1p-56 * z; k += 2) {
        series += power / k;
        power *= z;
    }
    return d * s - 2 * (a * s) * series;
}

double log_scaled_rising(double b, double a, double x) {
    double sum = 0;
    while (b < ASYMPTOTIC_FROM) sum -= log1p(a / b++);
    /* Each term of the series changes by the factor (1 + a / b)^-(2 k + 1). */
    const double growth = log1p(a / b), square_change = expm1(-2 * growth);
    double change = expm1(-growth), power = 1 / b;
    for (int k = 0; k < BERNOULLI_COUNT; k++) {
        sum += stirling_coefficient(k) * power * change;
        change += square_change * (1 + change);
        power /= b * b;
    }
    const double product = x * (b + a);
    const double logarithm = isnormal(product) ? log(product) : log(x) + log(b + a);
    return a * logarithm + (sum - deviance_nearby(b, a) - growth / 2);
}
