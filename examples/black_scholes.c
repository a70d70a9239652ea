/* Prices a book of European calls by the Black-Scholes formula, and takes the Greeks from the tape.
 * The formula is written op by op. In a fused scope, it and its derivatives run in a few passes
 * over the book, and the values in between are not stored. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tenon.h>

enum { CALLS = 100001, SHOWN = 5 };
enum { SPOT, VOLATILITY, YEARS, RATE, TERMS };
enum { PRICE, DELTA, GAMMA, VEGA, THETA, RHO, FIGURES };

/* erfc keeps the far tail, which 1 + erf would round away. */
static tn_tensor *normal_cdf(tn_tensor *x) {
    return tn_multiply(tn_erfc(tn_multiply(x, tn_num(-sqrt(0.5)))), tn_num(0.5));
}

/* With the strike's present value K and s = volatility sqrt(years), a call is worth
 * spot N(d + s/2) - K N(d - s/2), where d = log(spot / K) / s. */
static tn_tensor *call_price(tn_tensor *const terms[TERMS], tn_tensor *strikes) {
    tn_tensor *present = tn_divide(strikes, tn_exp(tn_multiply(terms[RATE], terms[YEARS])));
    tn_tensor *s = tn_multiply(terms[VOLATILITY], tn_sqrt(terms[YEARS]));
    tn_tensor *d = tn_divide(tn_log(tn_divide(terms[SPOT], present)), s);
    tn_tensor *half = tn_multiply(s, tn_num(0.5));
    tn_tensor *received = tn_multiply(terms[SPOT], normal_cdf(tn_add(d, half)));
    return tn_subtract(received, tn_multiply(present, normal_cdf(tn_subtract(d, half))));
}

/* Each price depends on its own terms alone, so the gradient of their sum holds every call's
 * Greeks. Gamma is the derivative of delta, which the outer tape sees being computed. */
static void price_book(tn_tensor *const terms[TERMS], tn_tensor *strikes,
                       tn_tensor *figures[FIGURES]) {
    tn_scope scope = tn_scope_begin_fused();
    tn_tape *outer = tn_tape_begin(&terms[SPOT], 1);
    tn_tape *inner = tn_tape_begin(terms, TERMS);
    tn_tensor *slopes[TERMS];
    figures[PRICE] = call_price(terms, strikes);
    tn_gradients(inner, figures[PRICE], slopes, TERMS);
    tn_tape_end(inner);
    tn_gradients(outer, slopes[SPOT], &figures[GAMMA], 1);
    figures[DELTA] = slopes[SPOT];
    figures[VEGA] = slopes[VOLATILITY];
    figures[THETA] = tn_negate(slopes[YEARS]); /* as time passes, less is left */
    figures[RHO] = slopes[RATE];
    for (int i = 0; i < FIGURES; i++) tn_keep(figures[i]);
    tn_scope_end(scope); /* computes what was kept */
}

static double element(tn_tensor *vector, int i) {
    return tn_item(tn_slice(vector, 0, i, i + 1, 1));
}

int main(void) {
    const double market[TERMS] = {[SPOT] = 100, [VOLATILITY] = 0.2, [YEARS] = 0.5, [RATE] = 0.05};
    tn_scope scope = tn_scope_begin();
    tn_tensor *terms[TERMS], *figures[FIGURES];
    for (int i = 0; i < TERMS; i++) terms[i] = tn_full(TN_F64, TN_SHAPE(CALLS), market[i]);
    tn_tensor *strikes =
        tn_linspace(tn_full(TN_F64, TN_SCALAR, 80), tn_full(TN_F64, TN_SCALAR, 120), CALLS);
    price_book(terms, strikes, figures);

    printf("%6s%12s%12s%12s%12s%12s%12s\n", "strike", "price", "delta", "gamma", "vega", "theta",
           "rho");
    for (int i = 0; i < CALLS && tn_error_code() == TN_OK; i += CALLS / (SHOWN - 1)) {
        printf("%6.1f", element(strikes, i));
        for (int j = 0; j < FIGURES; j++) printf("%12.6f", element(figures[j], i));
        putchar('\n');
    }
    tn_scope_end(scope);
    if (tn_error_code() == TN_OK) return EXIT_SUCCESS;
    fprintf(stderr, "black_scholes: %s\n", tn_error_message());
    return EXIT_FAILURE;
}
