#include "kernels/loops/map_complex.h"
#include "kernels/matmul/slots.h"

INLINE cvec times_i(complex_operands in) { return (cvec){-in.x.im, in.x.re}; }

static const char *run_times_i(const map_run *run) { return map_complex(run, 1, times_i); }

PROVIDE_KERNELS(dtype) { matmul_slots[dtype].times_i = run_times_i; }
