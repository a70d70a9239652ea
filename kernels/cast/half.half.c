/* Between f32 and the two half types. */
#include "kernels/simd/half.h"
#include "kernels/cast/bf16.h"
#include "kernels/cast/loop.h"
#include "kernels/cast/slots.h"
#include "kernels/simd/stored.h"

INLINE void widen_f16(void *restrict out, const void *restrict in) {
    UNROLLED for (size_t i = 0; i < CAST_STEP; i += LANES)
        store((lane *)out + i, load_f16((const u16 *)in + i));
}

INLINE void narrow_to_f16(void *restrict out, const void *restrict in) {
    const lane *from = in;
    UNROLLED for (size_t i = 0; i < CAST_STEP; i += 2 * LANES)
        store((lane *)out + i / 2, (vec)join_as_f16(load(from + i), load(from + i + LANES)));
}

INLINE void widen_bf16(void *restrict out, const void *restrict in) {
    UNROLLED for (size_t i = 0; i < CAST_STEP; i += LANES)
        store((lane *)out + i, load_stored(TN_BF16, (const u16 *)in + i));
}

INLINE void narrow_to_bf16(void *restrict out, const void *restrict in) {
    const lane *from = in;
    UNROLLED for (size_t i = 0; i < CAST_STEP; i += 2 * LANES)
        store((lane *)out + i / 2, (vec)upper_halves(round_to_bf16(load(from + i)),
                                                     round_to_bf16(load(from + i + LANES))));
}

static const char *f16_to_f32(const map_run *run) { return map_cast(run, 4, 2, widen_f16); }
static const char *f32_to_f16(const map_run *run) { return map_cast(run, 2, 4, narrow_to_f16); }
static const char *bf16_to_f32(const map_run *run) { return map_cast(run, 4, 2, widen_bf16); }
static const char *f32_to_bf16(const map_run *run) { return map_cast(run, 2, 4, narrow_to_bf16); }

PROVIDE_KERNELS(dtype) {
    bool f16 = dtype == TN_F16;
    cast_slots[dtype].to[TN_F32] = f16 ? f16_to_f32 : bf16_to_f32;
    cast_slots[dtype].from_carrier = f16 ? f32_to_f16 : f32_to_bf16;
}
