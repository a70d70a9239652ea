#include "kernels/loops/map_complex.h"

static const char *run_sin(const map_run *run) { return map_each_complex(run, csin); }
static const char *run_cos(const map_run *run) { return map_each_complex(run, ccos); }

PROVIDE_KERNELS(set) {
    set->trigonometric.sin = run_sin;
    set->trigonometric.cos = run_cos;
}
