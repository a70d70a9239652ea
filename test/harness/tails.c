/* References for the incomplete gamma and beta functions. Both are a leading term times a series of
 * positive terms, whose ratios are (start + growth k) / (a + 1 + k):
 *
 *           leading term                     start       growth
 *   gamma   x^a exp(-x) / Gamma(a + 1)       x           0
 *   beta    x^a (1 - x)^b / (a B(a, b))      (a + b) x   x
 *
 * The other tail is 1 minus that, at as high a precision as the cancellation needs. */
#include <math.h>
#include <mpfr.h>

#include "special_functions.h"

/* An infinite b stands for the gamma function. */
typedef struct {
    Real a, b, x;
    bool complement;
} Tail;

/* With a leading term below exp(VANISHING), the tail beyond x is out of f64's range. */
enum { VANISHING = -2500, GUARD_BITS = 70, MOST_BITS = 1200 };

static Real in_long_double(Tail t) {
    const bool is_gamma = isinf(t.b);
    const Real start = is_gamma ? t.x : (t.a + t.b) * t.x, growth = is_gamma ? 0 : t.x;
    const Real own = is_gamma ? -t.x : t.b * log1pl(-t.x) + lgammal(t.a + t.b) - lgammal(t.b);
    Real sum = 0, term = 1;
    for (int k = 0; sum + term != sum; k++) {
        sum += term;
        term *= (start + growth * k) / (t.a + 1 + k);
    }
    const Real lower = sum * expl(t.a * logl(t.x) - lgammal(t.a + 1) + own);
    return t.complement ? 1 - lower : lower;
}

static void set_log_leading_term(mpfr_t sum, Tail t) {
    mpfr_t a, b, x, part;
    mpfr_inits2(mpfr_get_prec(sum), a, b, x, part, (mpfr_ptr)0);
    mpfr_set_ld(a, t.a, MPFR_RNDN);
    mpfr_set_ld(b, t.b, MPFR_RNDN);
    mpfr_set_ld(x, t.x, MPFR_RNDN);
    mpfr_add_ui(part, a, 1, MPFR_RNDN);
    mpfr_lngamma(sum, part, MPFR_RNDN);
    mpfr_log(part, x, MPFR_RNDN);
    mpfr_fms(sum, a, part, sum, MPFR_RNDN);
    mpfr_neg(x, x, MPFR_RNDN);
    if (isinf(t.b)) {
        mpfr_add(sum, sum, x, MPFR_RNDN);
    } else {
        mpfr_log1p(part, x, MPFR_RNDN);
        mpfr_fma(sum, b, part, sum, MPFR_RNDN);
        mpfr_add(part, a, b, MPFR_RNDN);
        mpfr_lngamma(part, part, MPFR_RNDN);
        mpfr_add(sum, sum, part, MPFR_RNDN);
        mpfr_lngamma(part, b, MPFR_RNDN);
        mpfr_sub(sum, sum, part, MPFR_RNDN);
    }
    mpfr_clears(a, b, x, part, (mpfr_ptr)0);
}

/* Turns the leading term into the sum of the series. */
static void sum_series(mpfr_t sum, Tail t, mpfr_prec_t bits) {
    mpfr_t term, above, below, growth;
    mpfr_inits2(bits, term, above, below, growth, (mpfr_ptr)0);
    mpfr_set(term, sum, MPFR_RNDN);
    mpfr_set_ld(below, t.a, MPFR_RNDN);
    mpfr_set_ld(growth, isinf(t.b) ? 0 : t.x, MPFR_RNDN);
    mpfr_set_ld(above, isinf(t.b) ? t.x : t.b, MPFR_RNDN);
    if (!isinf(t.b)) mpfr_fmma(above, above, growth, below, growth, MPFR_RNDN);
    while (mpfr_get_exp(term) > mpfr_get_exp(sum) - bits) {
        mpfr_add_ui(below, below, 1, MPFR_RNDN);
        mpfr_mul(term, term, above, MPFR_RNDN);
        mpfr_div(term, term, below, MPFR_RNDN);
        mpfr_add(above, above, growth, MPFR_RNDN);
        mpfr_add(sum, sum, term, MPFR_RNDN);
    }
    mpfr_clears(term, above, below, growth, (mpfr_ptr)0);
}

static Real in_mpfr(Tail t, mpfr_prec_t bits) {
    mpfr_t sum;
    mpfr_init2(sum, bits + 16 + ilogbl(1 + t.a + t.x + (isinf(t.b) ? 0 : t.b)));
    set_log_leading_term(sum, t);
    if (mpfr_cmp_si(sum, VANISHING) < 0) {
        mpfr_set_ui(sum, t.x > (isinf(t.b) ? t.a : t.a / (t.a + t.b)), MPFR_RNDN);
    } else {
        mpfr_exp(sum, sum, MPFR_RNDN);
        sum_series(sum, t, bits);
    }
    if (t.complement) mpfr_ui_sub(sum, 1, sum, MPFR_RNDN);
    const Real value = mpfr_get_ld(sum, MPFR_RNDN);
    mpfr_clear(sum);
    return fmaxl(value, 0);
}

static Real tail(Tail t) {
    if (t.a < 50 && t.x < 50 && (isinf(t.b) || t.b < 50)) {
        const Real value = in_long_double(t);
        if (!t.complement || value > 1e-3) return value;
    }
    for (int bits = 126;; bits = 3 * bits + 32) {
        const Real value = in_mpfr(t, bits);
        if (!t.complement || value > ldexpl(1, GUARD_BITS - bits) || bits > MOST_BITS) return value;
    }
}

static Real gamma_tail(Real a, Real x, bool upper) {
    if (!(a > 0 && x >= 0) || (isinf(a) && isinf(x))) return NAN;
    if (x == 0 || isinf(a) || isinf(x)) return (x > a) != upper;
    if (a == x && a > 1e10) return 0.5L + (upper ? -1 : 1) / sqrtl(18 * acosl(-1) * a);
    return tail((Tail){a, INFINITY, x, upper});
}

Real reference_igamma(Real a, Real x) { return gamma_tail(a, x, false); }
Real reference_igammac(Real a, Real x) { return gamma_tail(a, x, true); }

Real reference_incomplete_beta(Real a, Real b, Real x) {
    if (!(a > 0 && b > 0 && x >= 0 && x <= 1) || (isinf(a) && isinf(b))) return NAN;
    if (x == 0 || x == 1) return x == 1;
    if (isinf(a) || isinf(b)) return isinf(b) != 0;
    if (a == b && x == 0.5L) return x;
    return tail(x <= 0.5L ? (Tail){a, b, x, false} : (Tail){b, a, 1 - x, true});
}
