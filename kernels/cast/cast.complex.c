/* Between complex numbers and their parts. */
#include "kernels/cast/slots.h"
#include "kernels/loops/map_complex.h"

INLINE vec real_part(complex_operands in) { return in.x.re; }
INLINE mask truth(complex_operands in) { return is_not_zero(in.x); }

static const char *to_part(const map_run *run) { return map_complex_to_real(run, 1, real_part); }
static const char *to_bool(const map_run *run) { return map_complex_test(run, 1, truth); }

static const char *from_part(const map_run *run) {
    const lane *in = run->in[0];
    lane *out = run->out;
    const size_t count = run->count;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store_complex(out + 2 * i, (cvec){load(in + i), {0}}, LANES);
    if (i < count)
        store_complex(out + 2 * i, (cvec){load_first(in + i, count - i, 0), {0}}, count - i);
    return NULL;
}

static const char *to_other_precision(const map_run *run) {
    map_run parts = *run;
    parts.count *= 2;
    return cast_slots[LANE_DTYPE].to[BY_PRECISION(TN_F64, TN_F32)](&parts);
}

PROVIDE_KERNELS(dtype) {
    cast_slots[dtype].to[LANE_DTYPE] = to_part;
    cast_slots[dtype].to[TN_BOOL] = to_bool;
    cast_slots[dtype].to[BY_PRECISION(TN_C128, TN_C64)] = to_other_precision;
    cast_slots[dtype].from_carrier = from_part;
}
