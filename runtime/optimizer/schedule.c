/* Learning rates as functions of the step. */
#include <inttypes.h>
#include <math.h>

#include "runtime/base/error.h"
#include "runtime/base/float_guard.h"

static tn_status check_steps(const char *function, const char *noun, int64_t steps) {
    if (steps >= 0) return TN_OK;
    return fail(function, TN_ERROR_ARGUMENT, "the %s is %" PRId64 ", not 0 or more", noun, steps);
}

static tn_status check_rate(const char *function, const char *noun, double rate) {
    if (rate >= 0 && isfinite(rate)) return TN_OK;
    return fail(function, TN_ERROR_RANGE, "the %s is %g, not finite and 0 or more", noun, rate);
}

static double warm_up(const char *function, int64_t step, int64_t warmup_steps, double peak) {
    if (check_steps(function, "step", step) || check_steps(function, "warm-up", warmup_steps) ||
        check_rate(function, "peak", peak))
        return NAN;
    return step < warmup_steps ? peak * ((double)(step + 1) / (double)warmup_steps) : peak;
}

double tn_warmup_rate(int64_t step, int64_t warmup_steps, double peak) {
    STANDARD_FLOAT_MODE;
    return warm_up("warmup_rate", step, warmup_steps, peak);
}

double tn_cosine_rate(int64_t step, int64_t warmup_steps, int64_t total_steps, double peak,
                      double last) {
    STANDARD_FLOAT_MODE;
    const char *name = "cosine_rate";
    const double warm = warm_up(name, step, warmup_steps, peak);
    if (isnan(warm) || check_rate(name, "last rate", last)) return NAN;
    if (total_steps < warmup_steps) {
        fail(name, TN_ERROR_ARGUMENT, "a warm-up of %" PRId64 " steps, and %" PRId64 " in all",
             warmup_steps, total_steps);
        return NAN;
    }
    if (step >= total_steps) return last;
    if (step <= warmup_steps) return warm;
    const double progress = (double)(step - warmup_steps) / (double)(total_steps - warmup_steps);
    return last + (peak - last) * (0.5 + 0.5 * cos(M_PI * progress));
}
