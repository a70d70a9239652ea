#include "kernels/loops/map_complex.h"
#include "kernels/trigonometric/slots.h"

static const char *run_sin(const map_run *run) { return map_each_complex(run, csin); }
static const char *run_cos(const map_run *run) { return map_each_complex(run, ccos); }

PROVIDE_KERNELS(dtype) {
    trigonometric_slots[dtype].sin = run_sin;
    trigonometric_slots[dtype].cos = run_cos;
}
