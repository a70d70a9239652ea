/* The functions that are swept, with their references and bounds. */
#include <float.h>
#include <math.h>

#include "accuracy.h"
#include "test/harness/special_functions.h"

_Static_assert(LDBL_MANT_DIG >= 64, "the references need a long double that is wider than f64");

static Real rsqrt_of(Real x) { return 1 / sqrtl(x); }
static Real reciprocal_of(Real x) { return 1 / x; }
static Real sigmoid_of(Real x) { return 1 / (1 + expl(-x)); }
static Real log_sigmoid_of(Real x) { return x < 0 ? x - log1pl(expl(x)) : -log1pl(expl(-x)); }
static Real log_add_exp_of(Real x, Real y) {
    if (x == y) return x + logl(2); /* infinities too */
    return (x > y ? x : y) + log1pl(expl(-fabsl(x - y)));
}

static bool anywhere(const Real *x) { return x; }
static bool below_three(const Real *x) { return x[0] < 3; }
static bool polygamma_has_roots(const Real *x) {
    return x[0] == 0 ? x[1] < 3 : x[1] < 0 && fmodl(x[0], 2) == 0;
}

#define UNARY(op, reference, from, to)                                                             \
    .name = #op, .unary = tn_##op, .unary_reference = (reference), .low = (from), .high = (to)
#define BINARY(op, reference) .name = #op, .binary = tn_##op, .binary_reference = (reference)

const Function functions[] = {
    {UNARY(sqrt, sqrtl, 0, 4), .ulps = 2},
    {UNARY(rsqrt, rsqrt_of, 0, 4), .ulps = 2},
    {UNARY(reciprocal, reciprocal_of, -4, 4), .ulps = 2},
    {UNARY(exp, expl, -20, 20), .ulps = 2},
    {UNARY(expm1, expm1l, -3, 3), .ulps = 2},
    {UNARY(log, logl, 0, 4), .ulps = 2},
    {UNARY(log1p, log1pl, -1, 3), .ulps = 2},
    {UNARY(log2, log2l, 0, 4), .ulps = 2},
    {UNARY(log10, log10l, 0, 4), .ulps = 2},
    {BINARY(hypot, hypotl), .ulps = 2, .draw = draw_atan2},
    {BINARY(pow, powl), .ulps = 2, .draw = draw_pow},
    {UNARY(sin, sinl, -100, 100), .ulps = 2},
    {UNARY(cos, cosl, -100, 100), .ulps = 2},
    {UNARY(tan, tanl, -100, 100), .ulps = 2},
    {UNARY(asin, asinl, -1, 1), .ulps = 2},
    {UNARY(acos, acosl, -1, 1), .ulps = 2},
    {UNARY(atan, atanl, -5, 5), .ulps = 2},
    {BINARY(atan2, atan2l), .ulps = 2, .draw = draw_atan2},
    {UNARY(sinh, sinhl, -5, 5), .ulps = 2},
    {UNARY(cosh, coshl, -5, 5), .ulps = 2},
    {UNARY(tanh, tanhl, -5, 5), .ulps = 2},
    {UNARY(asinh, asinhl, -5, 5), .ulps = 2},
    {UNARY(acosh, acoshl, 1, 5), .ulps = 2},
    {UNARY(atanh, atanhl, -1, 1), .ulps = 2},
    {UNARY(sigmoid, sigmoid_of, -20, 20), .ulps = 4},
    {UNARY(log_sigmoid, log_sigmoid_of, -20, 20), .ulps = 4},
    {BINARY(log_add_exp, log_add_exp_of), .ulps = 2, .has_roots = anywhere, .draw = draw_atan2},
    {UNARY(erf, erfl, -5, 5), .ulps = 2},
    {UNARY(erfc, erfcl, -2, 28), .ulps = 4},
    {UNARY(erfinv, reference_erfinv, -1, 1), .ulps = 4, .samples = 300000},
    {UNARY(log_gamma, lgammal, -15, 15), .has_roots = below_three},
    {UNARY(digamma, reference_digamma, -15, 15), .has_roots = below_three},
    {BINARY(polygamma, reference_polygamma), .has_roots = polygamma_has_roots,
     .draw = draw_polygamma, .samples = 30000},
    {BINARY(zeta, reference_zeta), .draw = draw_zeta, .samples = 30000},
    {BINARY(igamma, reference_igamma), .draw = draw_igamma, .samples = 5000},
    {BINARY(igammac, reference_igammac), .draw = draw_igamma, .samples = 3000},
    {.name = "incomplete_beta",
     .ternary = tn_incomplete_beta,
     .ternary_reference = reference_incomplete_beta,
     .draw = draw_incomplete_beta,
     .samples = 3000},
};
const int function_count = COUNT_OF(functions);
