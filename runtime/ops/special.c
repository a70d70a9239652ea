#include "runtime/ops/special.h"

#include "runtime/ops/elementwise.h"

tn_tensor *tn_erf(tn_tensor *x) { return apply_unary(OP_erf, x); }
tn_tensor *tn_erfc(tn_tensor *x) { return apply_unary(OP_erfc, x); }
tn_tensor *tn_log_gamma(tn_tensor *x) { return apply_unary(OP_log_gamma, x); }
tn_tensor *tn_digamma(tn_tensor *x) { return apply_unary(OP_digamma, x); }
tn_tensor *tn_polygamma(tn_tensor *n, tn_tensor *x) { return apply_binary(OP_polygamma, n, x); }
tn_tensor *tn_zeta(tn_tensor *x, tn_tensor *q) { return apply_binary(OP_zeta, x, q); }
tn_tensor *tn_igamma(tn_tensor *a, tn_tensor *x) { return apply_binary(OP_igamma, a, x); }
tn_tensor *tn_igammac(tn_tensor *a, tn_tensor *x) { return apply_binary(OP_igammac, a, x); }
tn_tensor *tn_incomplete_beta(tn_tensor *a, tn_tensor *b, tn_tensor *x) {
    return DISPATCH(OP_incomplete_beta, NULL, a, b, x);
}

tn_tensor *erf_slope(tn_tensor *x) { return apply_unary(OP_erf_slope, x); }
tn_tensor *trigamma(tn_tensor *x) { return apply_unary(OP_trigamma, x); }
tn_tensor *igamma_slope(tn_tensor *a, tn_tensor *x) { return apply_binary(OP_igamma_slope, a, x); }
tn_tensor *gamma_density(tn_tensor *a, tn_tensor *x) {
    return apply_binary(OP_gamma_density, a, x);
}
tn_tensor *beta_density(tn_tensor *a, tn_tensor *b, tn_tensor *x) {
    return DISPATCH(OP_beta_density, NULL, a, b, x);
}
