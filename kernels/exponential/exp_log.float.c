#include "kernels/exponential/log.h"
#include "kernels/exponential/slots.h"
#include "kernels/loops/map.h"

INLINE vec exp_fast(operands in) { return exp_in_range(in.x); }
INLINE mask exp_is_rare(operands in) { return ~(mask)(vabs(in.x) <= EXP_NORMAL_LIMIT); }
static vec exp_careful(operands in) { return exp_anywhere(in.x); }

INLINE vec log_fast(operands in) { return log_in_range(in.x); }
INLINE mask log_is_rare(operands in) { return log_is_out_of_range(in.x); }
static vec log_careful(operands in) { return log_out_of_range(in.x); }

static const char *run_exp(const map_run *run) {
    return map_guarded(run, 1, exp_fast, exp_is_rare, exp_careful);
}
static const char *run_log(const map_run *run) {
    return map_guarded(run, 1, log_fast, log_is_rare, log_careful);
}

PROVIDE_KERNELS(dtype) {
    exponential_slots[dtype].exp = run_exp;
    exponential_slots[dtype].log = run_log;
}
