/* L-BFGS steps along -H g, where H estimates the inverse Hessian from the last few steps s and the
 * changes y that they made in the gradient g. H is never formed: two loops over those pairs apply
 * it to a vector. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "autodiff/lbfgs/line_search.h"

enum { DEFAULT_ITERATIONS = 1000, DEFAULT_HISTORY = 10, MAX_HISTORY = 1000 };

static const char name[] = "lbfgs";

typedef struct {
    tn_tensor *s, *y; /* no scope owns them */
    double curvature; /* s . y, which is positive */
    double weight;    /* passes from the first loop to the second */
} step_pair;

typedef struct {
    objective f;
    tn_lbfgs_options options;
    tn_lbfgs_result result;
    point here;
    step_pair *pairs; /* the oldest first */
    int64_t pair_count;
    double scale; /* H starts as this multiple of the identity */
} minimizer;

static void forget_oldest(minimizer *m) {
    tn_release(m->pairs->s);
    tn_release(m->pairs->y);
    memmove(m->pairs, m->pairs + 1, (size_t)--m->pair_count * sizeof *m->pairs);
}

static void forget_history(minimizer *m) {
    while (m->pair_count) forget_oldest(m);
}

/* Takes over `sum`, and gives sum + factor x. */
static tn_tensor *add_multiple(tn_tensor *sum, double factor, tn_tensor *x) {
    tn_tensor *term = tn_multiply(x, tn_num(factor)), *result = tn_add(sum, term);
    tn_release(term);
    tn_release(sum);
    return result;
}

static tn_tensor *quasi_newton_direction(minimizer *m) {
    tn_tensor *direction = tn_negate(m->here.gradient);
    double product;
    for (int64_t i = m->pair_count - 1; i >= 0; i--) {
        step_pair *pair = &m->pairs[i];
        if (dot_product(pair->s, direction, &product)) return NULL;
        pair->weight = product / pair->curvature;
        direction = add_multiple(direction, -pair->weight, pair->y);
    }
    direction = tn_multiply(direction, tn_num(m->scale));
    for (const step_pair *pair = m->pairs; pair < m->pairs + m->pair_count; pair++) {
        if (dot_product(pair->y, direction, &product)) return NULL;
        direction = add_multiple(direction, pair->weight - product / pair->curvature, pair->s);
    }
    return direction;
}

/* Nothing is known of the scale yet. A step of length 1, or a thousandth of the point's, is a guess
 * that the line search corrects. */
static tn_tensor *steepest_direction(const minimizer *m) {
    tn_tensor *length =
        tn_maximum(tn_multiply(tn_global_norm(&m->here.x, 1), tn_num(1e-3)), tn_num(1));
    tn_tensor *unit = tn_divide(m->here.gradient, tn_global_norm(&m->here.gradient, 1));
    return tn_multiply(unit, tn_negate(length));
}

/* A pair without positive curvature would make H indefinite, and is left out. */
static tn_status remember_step(minimizer *m, const point *next) {
    step_pair pair = {.s = tn_subtract(next->x, m->here.x),
                      .y = tn_subtract(next->gradient, m->here.gradient)};
    tn_tensor *norm = tn_global_norm(&pair.y, 1);
    if (check_dense(name, norm) || dot_product(pair.s, pair.y, &pair.curvature))
        return tn_error_code();
    const double scale = pair.curvature / tn_item(norm) / tn_item(norm);
    if (!(scale > 0) || isinf(scale)) return TN_OK;
    if (m->pair_count == m->options.history) forget_oldest(m);
    m->pairs[m->pair_count++] = pair;
    m->scale = scale;
    tn_persist(pair.s);
    tn_persist(pair.y);
    return TN_OK;
}

/* `next` stays empty unless the step gains something: in the loss, or at a tie in the gradient. */
static tn_status take_step(minimizer *m, point *next) {
    composite c;
    composite_begin(&c, name);
    tn_tensor *direction = m->pair_count ? quasi_newton_direction(m) : steepest_direction(m);
    const int64_t budget = m->options.max_evaluations - m->f.evaluations;
    tn_status status =
        direction ? search_line(&m->f, &m->here, direction, budget, next) : tn_error_code();
    if (next->loss == m->here.loss && next->largest_gradient >= m->here.largest_gradient)
        forget_point(next);
    if (!status && next->x) status = remember_step(m, next);
    if (status) forget_point(next);
    composite_end(&c, NULL);
    return status;
}

static void update_result(minimizer *m) {
    m->result.evaluations = m->f.evaluations;
    m->result.loss = m->here.loss;
    m->result.largest_gradient = m->here.largest_gradient;
}

static bool may_go_on(const minimizer *m) {
    if (!m->options.progress) return true;
    composite c;
    callback_begin(&c);
    const bool answer = m->options.progress(&m->result, m->f.function.user);
    callback_close(&c);
    return answer;
}

static tn_lbfgs_outcome outcome_so_far(const minimizer *m) {
    if (m->here.largest_gradient <= m->options.gradient_tolerance) return TN_LBFGS_CONVERGED;
    return m->result.iterations == m->options.max_iterations ||
                   m->f.evaluations == m->options.max_evaluations
               ? TN_LBFGS_OUT_OF_STEPS
               : TN_LBFGS_RUNNING;
}

static tn_status iterate_to_the_end(minimizer *m) {
    tn_lbfgs_result *result = &m->result;
    while (!result->outcome && !(result->outcome = outcome_so_far(m))) {
        point next = {0};
        if (take_step(m, &next)) return tn_error_code();
        if (!next.x) { /* the history may mislead, so it gets one more try without */
            if (!m->pair_count && !outcome_so_far(m)) result->outcome = TN_LBFGS_STALLED;
            forget_history(m);
            continue;
        }
        const double before = m->here.loss;
        forget_point(&m->here);
        m->here = next;
        result->iterations++;
        update_result(m);
        if (!may_go_on(m))
            result->outcome = TN_LBFGS_STOPPED;
        else if (before - next.loss < m->options.loss_tolerance * fabs(before))
            result->outcome = TN_LBFGS_CONVERGED;
    }
    return TN_OK;
}

/* Checks the options, and fills in the defaults. */
static tn_status resolve_options(tn_lbfgs_options *options) {
    if (check_reserved(name, options->reserved, sizeof options->reserved)) return TN_ERROR_ARGUMENT;
    if (options->max_iterations < 0 || options->max_evaluations < 0)
        return fail(name, TN_ERROR_ARGUMENT, "a limit is %" PRId64 ", not 0 or more",
                    least(options->max_iterations, options->max_evaluations));
    if (options->history < 0 || options->history > MAX_HISTORY)
        return fail(name, TN_ERROR_ARGUMENT, "the history is %" PRId64 ", not from 0 to %d",
                    options->history, MAX_HISTORY);
    if (!(options->gradient_tolerance >= 0 && options->loss_tolerance >= 0))
        return fail(name, TN_ERROR_RANGE, "the tolerances are %g and %g, not 0 or more",
                    options->gradient_tolerance, options->loss_tolerance);
    if (!options->max_iterations) options->max_iterations = DEFAULT_ITERATIONS;
    if (!options->max_evaluations) options->max_evaluations = INT64_MAX;
    if (!options->history) options->history = DEFAULT_HISTORY;
    return TN_OK;
}

static int by_address(const void *first, const void *second) {
    const uintptr_t a = (uintptr_t)(*(tn_tensor *const *)first)->data;
    const uintptr_t b = (uintptr_t)(*(tn_tensor *const *)second)->data;
    return (a > b) - (a < b);
}

/* If any two ranges overlap, so do two that are neighbours in the order of their addresses. */
static tn_status check_parameters(const objective *f) {
    tn_tensor **sorted = f->function.outputs;
    size_t count = 0;
    for (size_t i = 0; i < f->function.count; i++) {
        tn_tensor *x = f->parameters[i];
        if (check_writable(name, "a parameter", x) ||
            check_dtype(name, "a parameter", x->dtype, DTYPES_INEXACT & ~DTYPES_HALF))
            return tn_error_code();
        if (x->count) sorted[count++] = x;
    }
    sort_items(sorted, count, sizeof(tn_tensor *), by_address);
    for (size_t i = 1; i < count; i++)
        if (may_overlap(sorted[i - 1], sorted[i]))
            return fail(name, TN_ERROR_ARGUMENT,
                        "two parameters may share memory: their address ranges overlap");
    return TN_OK;
}

static tn_status minimize(minimizer *m) {
    const user_function *function = &m->f.function;
    if (resolve_options(&m->options) || check_parameters(&m->f)) return tn_error_code();
    m->pairs = memory_allocate_array(function->scope.thread, (size_t)m->options.history,
                                     sizeof *m->pairs, name);
    tn_tensor *start = m->pairs ? tn_stop_gradient(flatten(&m->f, function->inputs)) : NULL;
    if (!start || evaluate_at(&m->f, start, &m->here) || iterate_to_the_end(m) ||
        !unflatten(&m->f, m->here.x))
        return tn_error_code();
    for (size_t i = 0; i < function->count; i++)
        if (tn_assign(m->f.parameters[i], function->inputs[i])) return tn_error_code();
    return TN_OK;
}

tn_status tn_lbfgs(tn_tensor *const *parameters, size_t count, tn_tensor_fn loss, void *user,
                   tn_lbfgs_options options, tn_lbfgs_result *result) {
    minimizer m = {.f.parameters = parameters, .options = options};
    const tn_status status = function_begin(&m.f.function, name, parameters, count, loss, user)
                                 ? minimize(&m)
                                 : tn_error_code();
    if (status) {
        m.result.outcome = TN_LBFGS_RUNNING;
        m.here.loss = m.here.largest_gradient = NAN;
    }
    update_result(&m);
    if (result) *result = m.result;
    forget_history(&m);
    forget_point(&m.here);
    memory_free(m.f.function.scope.thread, m.pairs);
    function_end(&m.f.function, NULL);
    return status;
}
