#include "kernels/exponential/slots.h"
#include "kernels/loops/map_complex.h"

static const char *run_exp(const map_run *run) { return map_each_complex(run, cexp); }
static const char *run_log(const map_run *run) { return map_each_complex(run, clog); }

PROVIDE_KERNELS(dtype) {
    exponential_slots[dtype].exp = run_exp;
    exponential_slots[dtype].log = run_log;
}
