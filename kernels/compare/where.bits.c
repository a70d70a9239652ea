#include "kernels/compare/slots.h"
#include "kernels/loops/map.h"

INLINE vec where(operands in) { return choose((mask)in.x, in.y, in.z); }

static const char *run_where(const map_run *run) { return map_with_condition(run, 3, where); }

PROVIDE_KERNELS(dtype) { compare_slots[dtype].where = run_where; }
