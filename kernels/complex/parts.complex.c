#include "kernels/complex/slots.h"
#include "kernels/loops/map_complex.h"

INLINE cvec conjugate(complex_operands in) { return conjugate_of(in.x); }

static const char *run_conjugate(const map_run *run) { return map_complex(run, 1, conjugate); }

PROVIDE_KERNELS(dtype) { complex_slots[dtype].conjugate = run_conjugate; }
