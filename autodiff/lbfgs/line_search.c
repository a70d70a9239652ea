/* With f(t) the loss along the line, the strong Wolfe conditions ask for
 *
 *   f(t) <= f(0) + c1 t f'(0)   a sufficient decrease, and
 *   |f'(t)| <= c2 |f'(0)|       a flatter slope, which keeps the estimate of the Hessian positive.
 *
 * The search lengthens the step until an interval is known to hold such a point, and then narrows
 * that interval. Each trial is the minimum of the cubic through two earlier ones. */
#include "autodiff/lbfgs/line_search.h"

#include <float.h>
#include <math.h>

#define SUFFICIENT_DECREASE 1e-4 /* c1 */
#define FLATTER 0.9              /* c2 */

enum { MAX_TRIALS = 100 };

typedef struct {
    double t, loss, slope;
} trial;

/* NaN if the cubic with these values and slopes has no minimum. The terms are scaled so that their
 * squares fit. */
static double cubic_minimum(trial a, trial b) {
    const double bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t);
    const double scale = fmax(fabs(bend), fmax(fabs(a.slope), fabs(b.slope)));
    const double square = (bend / scale) * (bend / scale) - (a.slope / scale) * (b.slope / scale);
    if (!(square >= 0)) return NAN;
    const double root = copysign(scale * sqrt(square), b.t - a.t);
    return b.t - (b.t - a.t) * ((b.slope + root - bend) / (b.slope - a.slope + 2 * root));
}

/* A tenth of the interval at either end is left out, so that it always shrinks. */
static double interpolate(trial low, trial high) {
    double share = isinf(high.loss) ? 0 : (cubic_minimum(low, high) - low.t) / (high.t - low.t);
    if (isnan(share)) share = 0.5;
    return low.t + fmin(fmax(share, 0.1), 0.9) * (high.t - low.t);
}

static double extrapolate(trial before, trial low) {
    const double t = cubic_minimum(before, low);
    return t > low.t ? fmin(fmax(t, 2 * low.t), 10 * low.t) : 10 * low.t;
}

static tn_status try_step(objective *f, const point *start, tn_tensor *direction, trial *next,
                          point *reached) {
    composite c;
    composite_begin(&c, f->function.name);
    tn_tensor *x = tn_add(start->x, tn_multiply(direction, tn_num(next->t)));
    tn_status status = x ? evaluate_at(f, x, reached) : tn_error_code();
    if (!status && reached->x) status = dot_product(reached->gradient, direction, &next->slope);
    next->loss = isfinite(next->slope) ? reached->loss : INFINITY;
    composite_end(&c, NULL);
    return status;
}

tn_status search_line(objective *f, const point *start, tn_tensor *direction, int64_t budget,
                      point *found) {
    trial low = {0, start->loss, 0}, high = {0}; /* the lowest so far, and the other end */
    tn_status status = dot_product(start->gradient, direction, &low.slope);
    const trial origin = low;
    if (status || !(origin.slope < 0) || isinf(origin.slope)) return status;
    bool is_bracketed = false;
    double t = 1;
    for (int64_t left = least(budget, MAX_TRIALS); left > 0; left--) {
        trial next = {.t = t}, before = low;
        point reached = {0};
        status = try_step(f, start, direction, &next, &reached);
        /* A tie counts as lower: near a minimum, the slope still tells what the loss no longer
         * does. */
        if (status || next.loss > low.loss ||
            next.loss > origin.loss + SUFFICIENT_DECREASE * t * origin.slope) {
            forget_point(&reached);
            high = next;
            is_bracketed = true;
        } else {
            forget_point(found);
            *found = reached;
            low = next;
            if (fabs(low.slope) <= -FLATTER * origin.slope) break;
            if (low.slope * (is_bracketed ? high.t - before.t : 1) >= 0) {
                high = before;
                is_bracketed = true;
            }
        }
        const bool is_below_rounding =
            is_bracketed && fabs(high.t - low.t) * -origin.slope <= f->precision * fabs(low.loss);
        if (status || is_below_rounding) break;
        t = is_bracketed ? interpolate(low, high) : extrapolate(before, low);
        if (t == low.t || t == high.t || t > DBL_MAX) break;
    }
    return status;
}
