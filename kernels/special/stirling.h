/* Pieces of Stirling's series in scalar f64. They let ratios of gamma functions and powers be
 * formed without the huge terms that would cancel. */
#ifndef KERNELS_SPECIAL_STIRLING_H
#define KERNELS_SPECIAL_STIRLING_H

/* The Bernoulli numbers B(2), B(4), ... */
enum { BERNOULLI_COUNT = 10 };
static const double even_bernoulli[BERNOULLI_COUNT] = {
    1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,     5.0 / 66,
    -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798, -174611.0 / 330};

/* x^x exp(-x) / Gamma(x + 1), which falls from 1 at 0 like 1 / sqrt(2 pi x). */
double poisson_peak(double x);

/* d - a log(1 + d / a), where 1 + d / a is within a factor of 4 of 1. */
double deviance_nearby(double a, double d);

/* log(x^a Gamma(b + a) / Gamma(b)) for a in (0, 1], with an error in proportion to a. */
double log_scaled_rising(double b, double a, double x);

#endif
