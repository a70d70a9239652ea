#include "kernels/loops/map_complex.h"

static const char *run_exp(const map_run *run) { return map_each_complex(run, cexp); }
static const char *run_log(const map_run *run) { return map_each_complex(run, clog); }

PROVIDE_KERNELS(set) {
    set->exponential.exp = run_exp;
    set->exponential.log = run_log;
}
