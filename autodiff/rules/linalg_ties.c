/* Let T be an element of a numerator, such as skew(V^H g_V). If the target does not depend on the
 * basis, T is 0 wherever its divisor is. Let the values move along a direction in which the divisor
 * has slope r, so that it is 0 at a distance of s = divisor / r. Taylor's series for T there gives
 *     T / divisor = (T' - s T'' / 2! + s^2 T''' / 3! - ...) / r.
 * The first term is the limit, and each further one makes one more of its derivatives right. */
#include "autodiff/rules/linalg_ties.h"

#include <math.h>

#include "autodiff/curvature.h"
#include "autodiff/rules/linalg_factors.h"

enum { MOST_TERMS = 3 }; /* the time grows faster than exponentially with them */

typedef struct {
    tn_tensor *terms, *divisors;
    tn_tensor *is_zero;  /* the divisor is 0, within the error of the values */
    tn_tensor *is_close; /* that, or the quotient loses half of its digits */
    tn_tensor *rates;    /* r */
    tn_tensor *limit, *takes_limit;
} fraction;

typedef struct {
    const backward *b;
    numerators_fn *split;
    int terms;            /* of the series */
    double rounding;      /* the relative error of a sum over the values */
    tn_tensor *largest;   /* the largest magnitude of a value, in each matrix */
    tn_tensor *noise;     /* the error of its values */
    tn_tensor *direction; /* distinct and positive for tied values, and 0 for the others */
    tn_tensor *lengths;   /* of the gradients of each value's vectors */
    fraction over[DIVISOR_KINDS];
    int count; /* of the kinds that the rule has */
} spectrum;

static tn_tensor *as_row(tn_tensor *values) { return tn_expand_dims(values, -2); }
static tn_tensor *as_column(tn_tensor *values) { return tn_expand_dims(values, -1); }
static tn_tensor *times(tn_tensor *x, double factor) { return tn_multiply(x, tn_num(factor)); }
static tn_tensor *is_within(tn_tensor *x, tn_tensor *bound) {
    return tn_less_equal(tn_abs(x), bound);
}
static double half_of_the_digits(double epsilon) { return sqrt(epsilon) / 8; }

static tn_tensor *divisors_of(int kind, tn_tensor *values) {
    if (kind == OVER_VALUES) return as_row(values);
    return (kind == OVER_GAPS ? tn_subtract : tn_add)(as_row(values), as_column(values));
}

/* From a bound for each value to one for each element of a numerator. */
static tn_tensor *element_bounds(int kind, tn_tensor *bounds) {
    return divisors_of(kind == OVER_VALUES ? OVER_VALUES : OVER_SUMS, bounds);
}

static tn_tensor *largest_nearby(int kind, tn_tensor *x) {
    return element_bounds(kind, tn_max(tn_abs(x), TN_AXES(-2), 0));
}

/* For each value, the length of its vectors' gradients. The SVD's second vectors are rows. */
static tn_tensor *lengths_of(tn_tensor *const *gradients) {
    tn_tensor *lengths = tn_norm(gradients[0], TN_AXES(-2), 2, 0);
    return gradients[1] ? tn_add(lengths, tn_norm(gradients[1], TN_AXES(-1), 2, 0)) : lengths;
}

static tn_tensor *terms_of(int kind, tn_tensor *numerator) {
    return kind == OVER_VALUES ? numerator : halved(tn_subtract(numerator, adjoint_of(numerator)));
}

static tn_tensor *over_or_zero(tn_tensor *terms, tn_tensor *divisors, tn_tensor *is_zero) {
    tn_tensor *factors = tn_reciprocal(tn_where(is_zero, tn_num(INFINITY), divisors));
    return terms ? tn_multiply(terms, cast_if_needed(factors, terms->dtype)) : NULL;
}

static tn_tensor *over_rates(const fraction *f, tn_tensor *x) {
    return over_or_zero(x, f->rates, tn_equal(f->rates, tn_num(0)));
}

static tn_tensor *times_divisors(const fraction *f, tn_tensor *x) {
    return tn_multiply(x, cast_if_needed(f->divisors, x->dtype));
}

/* Finding the ties. */

/* Whether skew(m) / gap loses too much to cancellation, next to the largest such quotient, for a
 * gap that is small next to the largest value. With n terms, the last derivative that matters is
 * off by about the gap in the series, and by eps / gap^n in the quotient. */
static tn_tensor *close_pairs(const spectrum *s, tn_tensor *m) {
    const fraction *f = &s->over[OVER_GAPS];
    const double share = pow(epsilon_of(s->b->x->dtype) / 64, 1.0 / (s->terms + 1));
    tn_tensor *gaps = tn_abs(f->divisors);
    tn_tensor *quotients = over_or_zero(tn_abs(f->terms), gaps, f->is_zero);
    tn_tensor *kept = tn_multiply(gaps, tn_max(quotients, TN_AXES(-2, -1), TN_KEEP_DIMS));
    tn_tensor *cancels = tn_less(kept, times(largest_nearby(OVER_GAPS, m), share));
    return tn_logical_or(f->is_zero,
                         tn_logical_and(cancels, tn_less(gaps, times(s->largest, share))));
}

/* Sets the direction if there are any. A rule that divides by sums has a tie at a value of 0. */
static bool find_ties(spectrum *s, tn_tensor *over_gaps) {
    tn_tensor *values = s->b->result;
    s->rounding = 4 * sqrt((double)tn_dim(values, -1)) * epsilon_of(values->dtype);
    s->largest = as_row(tn_max(tn_abs(values), TN_AXES(-1), TN_KEEP_DIMS));
    s->noise = times(s->largest, s->rounding);
    for (fraction *f = s->over; f < s->over + s->count; f++)
        f->is_close = f->is_zero = is_within(f->divisors, s->noise);
    tn_tensor *is_close = s->over[OVER_GAPS].is_close = close_pairs(s, over_gaps);
    tn_tensor *is_tied = tn_greater(tn_count_non_zero(is_close, TN_AXES(-1), 0), tn_int(1));
    if (s->count > OVER_SUMS)
        is_tied = tn_logical_or(is_tied, is_within(values, tn_squeeze(s->noise, TN_AXES(-1))));
    const answer has_ties = holds_anywhere(is_tied);
    if (has_ties != YES) return has_ties == NO;

    tn_tensor *ones = tn_cast(is_tied, values->dtype);
    s->direction = tn_multiply(ones, tn_cumsum(ones, -1, 0));
    for (int k = 0; k < s->count; k++) s->over[k].rates = divisors_of(k, s->direction);
    return s->direction;
}

/* Finding the limits. */

/* T's derivative of some order, for any objective. */
typedef struct {
    tn_tensor *gradients[MAX_RESULTS], *terms[DIVISOR_KINDS];
} slope;

static bool find_slope(const spectrum *s, const subgraph *g, objective kind, int order, slope *to) {
    *to = (slope){{NULL}, {NULL}};
    if (!find_slopes(g, kind, s->direction, order, to->gradients) ||
        !s->split(s->b, to->gradients, to->terms))
        return false;
    for (int k = 0; k < s->count; k++) to->terms[k] = terms_of(k, to->terms[k]);
    return true;
}

static bool sum_series(spectrum *s, const subgraph *g) {
    for (int order = s->terms; order; order--) {
        slope t;
        if (!find_slope(s, g, TARGET, order, &t)) return false;
        for (int k = 0; k < s->count; k++) {
            fraction *f = &s->over[k];
            if (order < s->terms)
                t.terms[k] =
                    tn_subtract(t.terms[k], times(times_divisors(f, f->limit), 1.0 / (order + 1)));
            f->limit = over_rates(f, t.terms[k]);
            if (!f->limit) return false;
        }
    }
    return true;
}

/* Whether terms are too large to be those of a T that is 0 at the tie, and has this limit. */
static tn_tensor *is_unexplained(const spectrum *s, int kind, tn_tensor *terms, tn_tensor *limit,
                                 tn_tensor *errors) {
    tn_tensor *bound = element_bounds(kind, errors);
    if (limit) {
        tn_tensor *reach = times(tn_add(tn_abs(s->over[kind].divisors), s->noise), 4);
        bound = tn_add(bound, tn_multiply(reach, largest_nearby(kind, limit)));
    }
    return tn_greater(tn_abs(terms), bound);
}

/* The largest T that counts as 0. Where the target is linear in f(w) and that is 0, as the
 * logarithm is at 1, the gradients of the vectors are all error, and those of the values give the
 * scale. */
static tn_tensor *negligible_terms(const spectrum *s, const subgraph *g) {
    tn_tensor *errors = times(s->lengths, half_of_the_digits(g->epsilon));
    if (!s->b->gradient) return errors;
    tn_tensor *noise = tn_squeeze(s->noise, TN_AXES(-1));
    tn_tensor *slopes = tn_max(tn_abs(s->b->gradient), TN_AXES(-1), TN_KEEP_DIMS);
    return tn_add(errors, times(tn_multiply(noise, slopes), 16));
}

/* Whether some T is 0 for the target, but not for a probe, so that the limit depends on what the
 * probe moves. The probe's own slope is seldom needed to tell. */
static answer fails_probe(const spectrum *s, const subgraph *g, objective kind) {
    if (!has_objective(g, kind)) return NO;
    tn_tensor *errors = negligible_terms(s, g);
    slope t[2] = {{{NULL}, {NULL}}};
    answer fails = YES;
    for (int order = 0; order < 2 && fails == YES; order++) {
        if (!find_slope(s, g, kind, order, &t[order])) return FAILED;
        tn_tensor *own_errors =
            times(lengths_of(t[0].gradients), 16 * half_of_the_digits(g->epsilon));
        fails = NO;
        for (int k = 0; k < s->count && fails == NO; k++) {
            const fraction *f = &s->over[k];
            tn_tensor *limit = order ? over_rates(f, t[1].terms[k]) : NULL;
            if (order && !limit) return FAILED;
            tn_tensor *has_limit =
                tn_logical_and(tn_logical_and(f->is_close, tn_not_equal(f->rates, tn_num(0))),
                               tn_logical_not(is_unexplained(s, k, f->terms, f->limit, errors)));
            tn_tensor *moves = is_unexplained(s, k, t[0].terms[k], limit, own_errors);
            fails = holds_anywhere(tn_logical_and(has_limit, moves));
        }
    }
    return fails;
}

/* Whether the plain quotient is the better at a tie, as that of 1 / w is for small values beside a
 * huge one: the series' second term is significant, and more than the quotient's error. */
static tn_tensor *is_resolved(const spectrum *s, int kind, tn_tensor *curvature,
                              tn_tensor *errors) {
    const fraction *f = &s->over[kind];
    tn_tensor *second = tn_abs(over_rates(f, over_rates(f, times_divisors(f, curvature))));
    tn_tensor *size = tn_add(second, tn_abs(f->limit)), *gaps = tn_abs(f->divisors);
    tn_tensor *is_significant = tn_greater(second, times(size, half_of_the_digits(s->rounding)));
    tn_tensor *is_finer = tn_greater(tn_multiply(second, gaps), times(errors, 16));
    tn_tensor *is_bounded = is_within(f->terms, times(tn_multiply(gaps, size), 4));
    return tn_logical_and(tn_logical_and(is_significant, is_finer), is_bounded);
}

/* Chooses between the quotient and the limit. A close pair takes the limit if divisor * limit
 * matches T within T's error, which the quotient would magnify. A tie takes it unless it
 * is_resolved. Where no gradient exists, that amounts to holding the basis fixed. */
static bool choose_limits(spectrum *s, const subgraph *g) {
    slope curvature = {{NULL}, {NULL}};
    for (int k = 0; k < s->count; k++) {
        fraction *f = &s->over[k];
        tn_tensor *errors = element_bounds(k, times(s->lengths, s->rounding));
        tn_tensor *is_explained =
            is_within(tn_subtract(f->terms, times_divisors(f, f->limit)), errors);
        tn_tensor *is_unexplained_tie = tn_logical_and(f->is_zero, tn_logical_not(is_explained));
        const answer has_unexplained = holds_anywhere(
            tn_logical_and(is_unexplained_tie, tn_not_equal(f->divisors, tn_num(0))));
        if (has_unexplained == FAILED ||
            (has_unexplained && !curvature.terms[k] && !find_slope(s, g, TARGET, 2, &curvature)))
            return false;
        if (has_unexplained)
            is_unexplained_tie = tn_logical_and(
                is_unexplained_tie, tn_logical_not(is_resolved(s, k, curvature.terms[k], errors)));
        f->takes_limit =
            tn_logical_or(tn_logical_and(f->is_close, is_explained), is_unexplained_tie);
    }
    return true;
}

static bool refuse(const spectrum *s, const char *reason) {
    fail("gradients", TN_ERROR_RANGE, "%s has repeated values, and its gradient there %s",
         op_table[s->b->record->op].name, reason);
    return false;
}

/* Later factorizations stay out of the subgraph, unless a probe shows that they matter. */
static bool find_limits(spectrum *s, int joined) {
    if (s->terms > MOST_TERMS) return refuse(s, "would need derivatives past the third");
    subgraph g;
    answer at_cut = FAILED, fails = FAILED;
    if (find_subgraph(&g, s->b, joined) && sum_series(s, &g)) {
        pause_observers(current_thread());
        at_cut = fails_probe(s, &g, PROBE_OF_CUTS);
        fails = at_cut == NO ? fails_probe(s, &g, PROBE_OF_SIDE_INPUTS) : at_cut;
        if (fails == NO && !choose_limits(s, &g)) fails = FAILED;
        resume_observers(current_thread());
    }
    free_subgraph(&g);
    if (fails != YES) return fails == NO;
    if (g.has_cut_factorization) return find_limits(s, joined ? 2 * joined : 1);
    return refuse(s, at_cut == YES
                         ? "needs the second derivative of a custom op; let only results that "
                           "do not depend on the basis of the vectors enter or leave that op"
                         : "depends on how another tensor moves with them; weight the vectors by "
                           "the values of the same call, through built-in or elementwise ops");
}

bool divide_by_spectrum(const backward *b, numerators_fn *split, tn_tensor *const *gradients,
                        tn_tensor *quotients[DIVISOR_KINDS]) {
    spectrum s = {.b = b, .split = split, .terms = 1 + count_outer_tapes(b)};
    tn_tensor *numerators[DIVISOR_KINDS] = {NULL};
    if (!split(b, gradients, numerators)) return false;
    for (int k = 0; k < DIVISOR_KINDS && numerators[k]; k = ++s.count)
        s.over[k] =
            (fraction){.terms = terms_of(k, numerators[k]), .divisors = divisors_of(k, b->result)};
    pause_observers(current_thread());
    const bool is_known = find_ties(&s, numerators[OVER_GAPS]);
    if (s.direction) s.lengths = lengths_of(gradients);
    resume_observers(current_thread());
    if (!is_known || (s.direction && !find_limits(&s, 0))) return false;
    for (int k = 0; k < s.count; k++) {
        const fraction *f = &s.over[k];
        quotients[k] =
            over_or_zero(f->terms, f->divisors, s.direction ? f->takes_limit : f->is_zero);
        if (s.direction) quotients[k] = tn_where(f->takes_limit, f->limit, quotients[k]);
        if (!quotients[k]) return false;
    }
    return true;
}
