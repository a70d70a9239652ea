/* eigh and SVD. Their vectors turn at a rate of 1 / gap, where a gap is a difference of two values.
 * A call that made no vectors makes them here. */
#include "autodiff/rules/linalg_factors.h"
#include "autodiff/rules/linalg_ties.h"

/* The vectors, each times the gradient of its value. */
static tn_tensor *weighted_vectors(const backward *b, tn_tensor *vectors) {
    if (!b->gradient) return tn_zeros_like(vectors);
    return tn_multiply(vectors, tn_expand_dims(cast_if_needed(b->gradient, b->x->dtype), -2));
}

static bool eigh_numerators(const backward *b, tn_tensor *const *gradients,
                            tn_tensor *numerators[DIVISOR_KINDS]) {
    numerators[OVER_GAPS] = adjoint_times(result_value(b, 1), gradients[0]);
    return numerators[OVER_GAPS];
}

/* V (diag(g_values) + skew(V^H g_V) / gaps) V^H */
static tn_tensor *eigh_gradient(const backward *b) {
    if (!b->x->count) return zero_gradient(b);
    tn_tensor *v = made_vectors(b) ? result_value(b, 1) : NULL;
    if (!v && !tn_eigh(b->x, &v)) return NULL;
    tn_tensor *const gradients[] = {vectors_gradient(b, 1), NULL};
    tn_tensor *left = weighted_vectors(b, v), *quotients[DIVISOR_KINDS];
    if (gradients[0]) {
        if (!divide_by_spectrum(b, eigh_numerators, gradients, quotients)) return NULL;
        left = tn_add(left, tn_matmul(v, quotients[OVER_GAPS]));
    }
    return onto_lower_triangle(times_adjoint(left, v));
}

const rule eigh_rule = {{{eigh_gradient, READS_X | READS_RESULT | MAY_MEET_TIES}}};

/* With J = U^H g_U and K = V^H g_V, the vectors turn together by J + K and apart by J - K. If one
 * set is longer, part of its gradient lies outside its span. */
static bool svd_numerators(const backward *b, tn_tensor *const *gradients,
                           tn_tensor *numerators[DIVISOR_KINDS]) {
    tn_tensor *u = result_value(b, 1), *vh = result_value(b, 2);
    tn_tensor *of_u = gradients[0], *of_v = adjoint_of(gradients[1]);
    tn_tensor *j = adjoint_times(u, of_u), *k = tn_matmul(vh, of_v);
    const int64_t excess = tn_dim(u, -2) - tn_dim(vh, -1);
    numerators[OVER_GAPS] = tn_add(j, k);
    numerators[OVER_SUMS] = tn_subtract(j, k);
    if (excess > 0) numerators[OVER_VALUES] = tn_subtract(of_u, tn_matmul(u, j));
    if (excess < 0) numerators[OVER_VALUES] = tn_subtract(of_v, adjoint_times(vh, k));
    return numerators[OVER_GAPS] && numerators[OVER_SUMS] && (!excess || numerators[OVER_VALUES]);
}

/* U (diag(g_values) + skew(J + K) / gaps + skew(J - K) / sums) V^H, and what lies outside over the
 * values. */
static tn_tensor *svd_gradient(const backward *b) {
    if (!b->x->count) return zero_gradient(b);
    tn_tensor *u = made_vectors(b) ? result_value(b, 1) : NULL;
    tn_tensor *vh = u ? result_value(b, 2) : NULL;
    if (!u && !tn_svd(b->x, &u, &vh)) return NULL;
    tn_tensor *of_u = vectors_gradient(b, 1), *of_vh = vectors_gradient(b, 2);
    tn_tensor *left = weighted_vectors(b, u);
    if (!of_u && !of_vh) return tn_matmul(left, vh);

    tn_tensor *const gradients[] = {of_u ? of_u : tn_zeros_like(u),
                                    of_vh ? of_vh : tn_zeros_like(vh)};
    tn_tensor *quotients[DIVISOR_KINDS];
    if (!divide_by_spectrum(b, svd_numerators, gradients, quotients)) return NULL;
    left = tn_add(left, tn_matmul(u, tn_add(quotients[OVER_GAPS], quotients[OVER_SUMS])));
    const int64_t excess = tn_dim(u, -2) - tn_dim(vh, -1);
    tn_tensor *gradient = tn_matmul(excess > 0 ? tn_add(left, quotients[OVER_VALUES]) : left, vh);
    return excess < 0 ? tn_add(gradient, times_adjoint(u, quotients[OVER_VALUES])) : gradient;
}

const rule svd_rule = {{{svd_gradient, READS_X | READS_RESULT | MAY_MEET_TIES}}};
