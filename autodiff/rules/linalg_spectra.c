/* eigh and SVD. Their vectors turn at a rate of 1 / gap, where a gap is a difference of two values.
 * At repeated values a gradient that exists has 0 / 0 there, and curvature.h gives the limit. A
 * call that made no vectors makes them here. */
#include <math.h>

#include "autodiff/curvature.h"
#include "autodiff/rules/linalg_factors.h"

static tn_tensor *as_row(tn_tensor *values) { return tn_expand_dims(values, -2); }
static tn_tensor *as_column(tn_tensor *values) { return tn_expand_dims(values, -1); }
static tn_tensor *gaps_of(tn_tensor *values) {
    return tn_subtract(as_row(values), as_column(values));
}
static tn_tensor *sums_of(tn_tensor *values) { return tn_add(as_row(values), as_column(values)); }
static tn_tensor *skew_part(tn_tensor *x) { return halved(tn_subtract(x, adjoint_of(x))); }
static tn_tensor *is_within(tn_tensor *x, tn_tensor *bound) {
    return tn_less_equal(tn_abs(x), bound);
}

static double half_of_the_digits(tn_dtype dtype) { return sqrt(epsilon_of(dtype)) / 8; }

/* The values of one call, and what is known of their ties. */
typedef struct {
    tn_dtype dtype;
    tn_tensor *values;
    double rounding;     /* the relative error of a sum over the values */
    tn_tensor *noise;    /* for each matrix: a divisor up to this counts as 0 */
    tn_tensor *is_close; /* for each pair */
    /* Distinct and positive for tied values, and 0 for the others. NULL if no limit is needed. */
    tn_tensor *direction;
    tn_tensor *slopes[MAX_RESULTS];
    bool is_watched;       /* by an outer tape, while limits are needed */
    tn_tensor *took_limit; /* then, for each value */
} spectrum;

static tn_tensor *over_or_zero(tn_tensor *terms, tn_tensor *divisors, tn_tensor *is_zero,
                               tn_dtype dtype) {
    tn_tensor *factors = tn_reciprocal(tn_where(is_zero, tn_num(INFINITY), divisors));
    return tn_multiply(terms, cast_if_needed(factors, dtype));
}

/* Whether skew(m) / gap loses half of its digits to cancellation, next to the largest such
 * quotient, for a gap that is small next to the largest value. */
static tn_tensor *close_pairs(const spectrum *s, tn_tensor *m, tn_tensor *largest) {
    tn_tensor *share = tn_num(half_of_the_digits(s->dtype));
    tn_tensor *gaps = tn_abs(gaps_of(tn_stop_gradient(s->values)));
    tn_tensor *is_zero = tn_less_equal(gaps, s->noise);
    tn_tensor *quotients = over_or_zero(tn_abs(skew_part(m)), gaps, is_zero, part_dtype(s->dtype));
    tn_tensor *kept = tn_multiply(gaps, tn_max(quotients, TN_AXES(-2, -1), TN_KEEP_DIMS));
    tn_tensor *cancels =
        tn_less(kept, tn_multiply(sums_of(tn_max(tn_abs(m), TN_AXES(-2), 0)), share));
    return tn_logical_or(is_zero,
                         tn_logical_and(cancels, tn_less(gaps, tn_multiply(largest, share))));
}

/* For a rule that divides skew(m) by the gaps. The SVD also divides by its values, so that there a
 * 0 is a tie. */
static tn_status study_spectrum(const backward *b, tn_tensor *m, bool divides_by_values,
                                spectrum *s) {
    const double count = (double)tn_dim(b->result, -1);
    tn_tensor *values = tn_stop_gradient(b->result);
    tn_tensor *largest = as_row(tn_max(tn_abs(values), TN_AXES(-1), TN_KEEP_DIMS));
    *s = (spectrum){.dtype = b->x->dtype,
                    .values = b->result,
                    .rounding = 4 * sqrt(count) * epsilon_of(b->x->dtype)};
    /* What a sweep for slopes sends through here cancels further on, so it must only stay small. */
    const bool is_rough = kind_of_sweep(b) == SWEEP_FOR_SLOPES;
    s->noise = tn_multiply(largest, tn_num(is_rough ? half_of_the_digits(s->dtype) : s->rounding));
    s->is_close = close_pairs(s, tn_stop_gradient(m), largest);
    tn_tensor *is_tied = tn_greater(tn_count_non_zero(s->is_close, TN_AXES(-1), 0), tn_int(1));
    if (divides_by_values)
        is_tied = tn_logical_or(is_tied, is_within(values, tn_squeeze(s->noise, TN_AXES(-1))));
    tn_tensor *any_is_tied = tn_any(is_tied, TN_ALL_AXES, 0);
    const double has_ties = tn_item(any_is_tied);
    if (has_ties != 1) return has_ties == 0 ? TN_OK : tn_error_code();

    tn_tensor *ones = tn_cast(is_tied, b->result->dtype);
    tn_tensor *direction = tn_multiply(ones, tn_cumsum(ones, -1, 0));
    if (!direction || find_slopes(b, direction, s->slopes)) return tn_error_code();
    if (!s->slopes[0]) return TN_OK;
    s->direction = direction;
    s->is_watched = kind_of_sweep(b) == ORDINARY_SWEEP && is_observed(current_thread());
    if (s->is_watched) s->took_limit = tn_zeros_like(is_tied);
    return TN_OK;
}

/* terms / divisors_of(values). Where the divisor is 0, it is the quotient of their slopes, or 0 if
 * the terms have none: that holds an arbitrary basis still. A close pair takes this limit too if it
 * explains the terms as well as their `errors` allow, since the plain quotient magnifies those. */
static tn_tensor *quotient(spectrum *s, tn_tensor *terms, tn_tensor *slopes,
                           tn_tensor *(*divisors_of)(tn_tensor *), tn_tensor *errors) {
    tn_tensor *divisors = divisors_of(s->values);
    tn_tensor *is_zero = is_within(divisors, s->noise);
    tn_tensor *plain = over_or_zero(terms, divisors, is_zero, s->dtype);
    if (!s->direction) return plain;
    tn_tensor *rates = divisors_of(s->direction), *is_still = tn_equal(rates, tn_num(0));
    tn_tensor *limit = over_or_zero(slopes, rates, is_still, s->dtype);
    if (divisors_of == gaps_of) {
        tn_tensor *unexplained =
            tn_subtract(terms, tn_multiply(limit, cast_if_needed(divisors, s->dtype)));
        is_zero =
            tn_logical_or(is_zero, tn_logical_and(s->is_close, is_within(unexplained, errors)));
    }
    tn_tensor *takes_limit = tn_logical_and(is_zero, tn_logical_not(is_still));
    if (s->is_watched)
        s->took_limit = tn_logical_or(s->took_limit, tn_any(takes_limit, TN_AXES(-2), 0));
    return tn_where(takes_limit, limit, plain);
}

static tn_tensor *column_sizes(tn_tensor *x) { return tn_sum(tn_abs(x), TN_AXES(-2), 0); }

/* skew(m) / gaps */
static tn_tensor *over_gaps(spectrum *s, tn_tensor *m, tn_tensor *slope) {
    if (!s->direction) return quotient(s, skew_part(m), NULL, gaps_of, NULL);
    tn_tensor *errors = tn_multiply(sums_of(tn_norm(m, TN_AXES(-2), 2, 0)), tn_num(s->rounding));
    return quotient(s, skew_part(m), skew_part(slope), gaps_of, errors);
}

/* A limit's own derivative in the matrix would take a higher limit. Where one matters, this adds
 * sqrt(0), whose infinite slope shows that in the derivatives that outer tapes find. `usage` is 0
 * for a value whose vectors have neither gradients nor slopes. */
static tn_tensor *without_derivative(const spectrum *s, tn_tensor *gradient, tn_tensor *usage) {
    tn_tensor *is_used = tn_not_equal(tn_add(usage, tn_abs(s->slopes[0])), tn_num(0));
    tn_tensor *matters = tn_any(tn_logical_and(s->took_limit, is_used), TN_AXES(-1), TN_KEEP_DIMS);
    tn_tensor *zero =
        tn_sum(tn_subtract(s->values, tn_stop_gradient(s->values)), TN_AXES(-1), TN_KEEP_DIMS);
    zero = as_row(tn_where(matters, zero, tn_num(0)));
    if (!gradient) return NULL;
    return tn_add(gradient, tn_cast(tn_sqrt(tn_broadcast_to(zero, gradient->shape)), s->dtype));
}

/* The vectors, each times the gradient of its value. */
static tn_tensor *weighted_vectors(const backward *b, tn_tensor *vectors) {
    if (!b->gradient) return tn_zeros_like(vectors);
    return tn_multiply(vectors, as_row(cast_if_needed(b->gradient, b->x->dtype)));
}

/* V (diag(g_values) + skew(V^H g_V) / gaps) V^H */
static tn_tensor *eigh_gradient(const backward *b) {
    if (!b->x->count) return zero_gradient(b);
    tn_tensor *v = made_vectors(b) ? result_value(b, 1) : NULL;
    if (!v && !tn_eigh(b->x, &v)) return NULL;
    tn_tensor *of_v = vectors_gradient(b, 1);
    tn_tensor *left = weighted_vectors(b, v);
    if (!of_v) return onto_lower_triangle(times_adjoint(left, v));

    spectrum s;
    tn_tensor *m = adjoint_times(v, of_v);
    if (study_spectrum(b, m, false, &s)) return NULL;
    tn_tensor *slope = s.direction ? adjoint_times(v, s.slopes[1]) : NULL;
    left = tn_add(left, tn_matmul(v, over_gaps(&s, m, slope)));
    tn_tensor *gradient = times_adjoint(left, v);
    if (s.is_watched)
        gradient =
            without_derivative(&s, gradient, tn_add(column_sizes(of_v), column_sizes(slope)));
    return onto_lower_triangle(gradient);
}

const rule eigh_rule = {{{eigh_gradient, READS_X | READS_RESULT}}};

/* The gradients of U and V, or their slopes, split along the vectors. With J = U^H g_U and
 * K = V^H g_V, the two turn together by J + K and apart by J - K. */
typedef struct {
    tn_tensor *together, *apart;
    tn_tensor *outside; /* what lies outside the span of the longer vectors, if they are longer */
} svd_terms;

static svd_terms split_along(tn_tensor *u, tn_tensor *vh, tn_tensor *of_u, tn_tensor *of_vh) {
    tn_tensor *of_v = adjoint_of(of_vh);
    tn_tensor *j = adjoint_times(u, of_u), *k = tn_matmul(vh, of_v);
    svd_terms terms = {tn_add(j, k), skew_part(tn_subtract(j, k)), NULL};
    const int64_t rows = tn_dim(u, -2), columns = tn_dim(vh, -1);
    if (rows > columns) terms.outside = tn_subtract(of_u, tn_matmul(u, j));
    if (rows < columns) terms.outside = tn_subtract(of_v, adjoint_times(vh, k));
    return terms;
}

/* U (diag(g_values) + skew(J + K) / gaps + skew(J - K) / sums) V^H, and for a matrix that is not
 * square, what lies outside over the values. */
static tn_tensor *svd_gradient(const backward *b) {
    if (!b->x->count) return zero_gradient(b);
    tn_tensor *u = made_vectors(b) ? result_value(b, 1) : NULL;
    tn_tensor *vh = u ? result_value(b, 2) : NULL;
    if (!u && !tn_svd(b->x, &u, &vh)) return NULL;
    tn_tensor *of_u = vectors_gradient(b, 1), *of_vh = vectors_gradient(b, 2);
    tn_tensor *left = weighted_vectors(b, u);
    if (!of_u && !of_vh) return tn_matmul(left, vh);

    of_u = of_u ? of_u : tn_zeros_like(u);
    of_vh = of_vh ? of_vh : tn_zeros_like(vh);
    const svd_terms terms = split_along(u, vh, of_u, of_vh);
    spectrum s;
    if (study_spectrum(b, terms.together, true, &s)) return NULL;
    const svd_terms slopes =
        s.direction ? split_along(u, vh, s.slopes[1], s.slopes[2]) : (svd_terms){0};
    tn_tensor *inner = over_gaps(&s, terms.together, slopes.together);
    inner = tn_add(inner, quotient(&s, terms.apart, slopes.apart, sums_of, NULL));
    left = tn_add(left, tn_matmul(u, inner));
    const int64_t excess = tn_dim(u, -2) - tn_dim(vh, -1);
    tn_tensor *outside = excess ? quotient(&s, terms.outside, slopes.outside, as_row, NULL) : NULL;
    tn_tensor *gradient = tn_matmul(excess > 0 ? tn_add(left, outside) : left, vh);
    if (excess < 0) gradient = tn_add(gradient, times_adjoint(u, outside));
    if (!s.is_watched) return gradient;
    tn_tensor *const uses[] = {column_sizes(of_u), column_sizes(s.slopes[1]),
                               column_sizes(tn_transpose(of_vh)),
                               column_sizes(tn_transpose(s.slopes[2]))};
    return without_derivative(&s, gradient, tn_add_n(uses, 4));
}

const rule svd_rule = {{{svd_gradient, READS_X | READS_RESULT}}};
