/* The regularized incomplete beta function I(a, b, x), and its derivative in x. One tail is
 * computed as a multiple of x^a y^b / B(a, b), with y = 1 - x, and the other is its complement.
 * This takes the lanes that beta.f64.c cannot, one at a time. */
#include <math.h>
#include <stdbool.h>

#include "kernels/special/quadrature.h"
#include "kernels/special/scalar.h"
#include "kernels/special/stirling.h"

/* Where both parameters reach this, quadrature takes over from the continued fraction, which until
 * then converges well within MOST_STEPS. */
enum { QUADRATURE_FROM = 200, MOST_STEPS = 400 };

typedef struct {
    double a, b, x, y;
    double excess; /* (a + b) x - a, without the cancellation */
} beta_point;

static beta_point point_of(double a, double b, double x) {
    if (isinf(a + b)) { /* the distribution is a step at its mean, which this keeps */
        a /= 2;
        b /= 2;
    }
    const double sum = a + b, sum_error = fmin(a, b) - (sum - fmax(a, b));
    return (beta_point){a, b, x, 1 - x, fma(sum_error, x, fma(sum, x, -a))};
}

/* I(a, b, x) = 1 - I(b, a, y) */
static beta_point mirrored(beta_point p) { return (beta_point){p.b, p.a, p.y, p.x, -p.excess}; }

/* excess - a log((a + b) x / a) */
static double deviance(beta_point p) {
    const double sum = p.a + p.b, ratio = sum / p.a * p.x;
    if (ratio > 0.25 && ratio < 4) return deviance_nearby(p.a, p.excess);
    return p.excess - p.a * (isnormal(ratio) ? log(ratio) : log(sum) - log(p.a) + log(p.x));
}

/* x^a y^b / B(a, b) = a b / (a + b) * peak * exp(-fall) */
static double peak(beta_point p) {
    return poisson_peak(p.a) / poisson_peak(p.a + p.b) * poisson_peak(p.b);
}
static double fall(beta_point p) { return deviance(p) + deviance(mirrored(p)); }

/* Step m of the even part of the continued fraction for I, with `excess` standing in for the
 * differences that would cancel. */
static double partial_numerator(beta_point p, int m) {
    const double middle = p.a + (2 * m - 1);
    return (p.a + (m - 1)) / middle * ((p.a + p.b + (m - 1)) * p.x / middle) * ((p.b - m) * p.x) *
           m;
}
static double partial_denominator(beta_point p, int m) {
    return m + (p.b - m) * p.x / (p.a + (2 * m - 1)) * m +
           (p.a + m) / (p.a + (2 * m + 1)) * (1 - p.excess + m * (1 + p.y));
}

/* I / (peak * exp(-fall)) by Lentz's method, for x <= (a + 1) / (a + b + 2). The first step is
 * taken apart, since it holds a factor a that may be tiny. */
static double weight_by_fraction(beta_point p) {
    double rest = partial_denominator(p, 1), upper = rest, lower = 0;
    for (int m = 2; m < MOST_STEPS; m++) {
        const double numerator = partial_numerator(p, m), denominator = partial_denominator(p, m);
        upper = denominator + numerator / upper;
        lower = 1 / (denominator + numerator * lower);
        rest *= upper * lower;
        if (fabs(upper * lower - 1) < 0x1p-51) break;
    }
    const double sum = p.a + p.b;
    const double fraction = 1 - p.excess + sum * p.x / (p.a + 1) * ((p.b - 1) * p.x) / rest;
    return (sum < 1 ? p.b / sum * (p.a + 1) : (p.a + 1) / sum * p.b) / fraction;
}

/* exp(s) - 1 - s */
static double exp_excess(double s) {
    if (fabs(s) > 0.25) return expm1(s) - s;
    double sum = 0, term = s * s / 2;
    for (int k = 3; sum + term != sum; k++) {
        sum += term;
        term *= s / k;
    }
    return sum;
}

/* The same for x up to the mean. At a distance s below logit(x), the density has fallen by
 * exp(excess s) / (y exp(x s) + x exp(-y s))^(a + b). The logarithm of that divisor is at least
 * variance s^2 / (2 + s), which gives the reach. */
static double weight_by_quadrature(beta_point p) {
    const double sum = p.a + p.b, variance = sum * p.x * p.y;
    const double linear = -p.excess - TAIL_DEPTH / 2;
    const double root = hypot(linear, sqrt(2 * TAIL_DEPTH) * sqrt(variance - p.excess));
    const double reach = 2 * TAIL_DEPTH / (linear + root);
    double integral = 0;
    for (int i = 0; i < QUADRATURE_NODES; i++) {
        const double s = reach * quadrature_nodes[i];
        const double spread = p.y * exp_excess(p.x * s) + p.x * exp_excess(-p.y * s);
        integral += quadrature_weights[i] * exp(p.excess * s - sum * log1p(spread));
    }
    return p.a / sum * p.b * reach * integral;
}

/* 1 - I where a is so small that I is close to 1. By the binomial series, I is
 * x^a / (a B(a, b)) * (1 + a sum((1 - b)_k x^k / (k! (a + k)))), and both factors are near 1. */
static double complement_for_small_a(beta_point p) {
    const double exponent = log_scaled_rising(p.b, p.a, p.x) - log_scaled_rising(1, p.a, 1);
    double sum = 0, term = 1;
    for (int k = 1; k < MOST_STEPS && fabs(term) > 0x1p-56; k++) {
        term *= (k - p.b) * p.x / k;
        sum += term / (p.a + k);
    }
    return -expm1(exponent) - exp(exponent) * sum * p.a;
}

static bool is_in_domain(double a, double b, double x) {
    return a > 0 && b > 0 && x >= 0 && x <= 1 && !(isinf(a) && isinf(b));
}

double scalar_incomplete_beta(double a, double b, double x) {
    if (!is_in_domain(a, b, x)) return NAN;
    if (x == 0 || x == 1) return fabs(x);
    if (isinf(a) || isinf(b)) return isinf(a) ? 0 : 1;

    beta_point p = point_of(a, b, x);
    const bool is_large = a >= QUADRATURE_FROM && b >= QUADRATURE_FROM;
    const bool is_mirrored = p.excess > (is_large ? 0 : p.y - p.x);
    if (is_mirrored) p = mirrored(p);
    double tail = exp(-fall(p));
    if (tail > 0) tail *= peak(p) * (is_large ? weight_by_quadrature(p) : weight_by_fraction(p));
    if (!is_mirrored) return fmin(tail, 1);
    return tail > 0.95 ? complement_for_small_a(p) : 1 - tail;
}

/* The density at the end where the power is near - 1. */
static double density_at_end(double near, double far) {
    return near < 1 ? INFINITY : near == 1 ? far : 0;
}

double scalar_beta_density(double a, double b, double x) {
    if (!is_in_domain(a, b, x)) return NAN;
    if (x == 0 || x == 1) return x == 0 ? density_at_end(a, b) : density_at_end(b, a);
    if (isinf(a) || isinf(b)) return 0;
    const beta_point p = point_of(a, b, x);
    const double height = fmax(p.a, p.b) / (p.a + p.b) * peak(p) * fmin(p.a, p.b);
    return exp(log(height) - log(p.x * p.y) - fall(p));
}
