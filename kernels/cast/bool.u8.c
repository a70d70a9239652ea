/* Casts from bool. Any byte but 0 is true, and becomes the bits of the target's 1. */
#include "kernels/cast/slots.h"
#include "kernels/simd/vector.h"

INLINE const char *spread(const map_run *run, size_t size, u64 one) {
    const u8 *restrict in = run->in[0];
    void *restrict out = run->out;
    const size_t count = run->count;
    for (size_t i = 0; i < count; i++) {
        const i8 set = (i8)(in[i] ? -1 : 0); /* widens with its sign */
        if (size == 1) ((i8 *)out)[i] = (i8)(set & (i8)one);
        if (size == 2) ((i16 *)out)[i] = (i16)(set & (i16)one);
        if (size == 4) ((i32 *)out)[i] = set & (i32)one;
        if (size == 8) ((i64 *)out)[i] = set & (i64)one;
        if (size == 16) ((i64 *)out)[2 * i] = set & (i64)one, ((i64 *)out)[2 * i + 1] = 0;
    }
    return NULL;
}

#define F32_ONE 0x3f800000U
#define F64_ONE 0x3ff0000000000000U

static const char *to_8_bits(const map_run *run) { return spread(run, 1, 1); }
static const char *to_16_bits(const map_run *run) { return spread(run, 2, 1); }
static const char *to_32_bits(const map_run *run) { return spread(run, 4, 1); }
static const char *to_64_bits(const map_run *run) { return spread(run, 8, 1); }
static const char *to_f16(const map_run *run) { return spread(run, 2, 0x3c00); }
static const char *to_bf16(const map_run *run) { return spread(run, 2, F32_ONE >> 16); }
static const char *to_f32(const map_run *run) { return spread(run, 4, F32_ONE); }
static const char *to_f64(const map_run *run) { return spread(run, 8, F64_ONE); }
static const char *to_c64(const map_run *run) { return spread(run, 8, F32_ONE); }
static const char *to_c128(const map_run *run) { return spread(run, 16, F64_ONE); }

PROVIDE_KERNELS(dtype) {
    (void)dtype;
    map_kernel **to = cast_slots[TN_BOOL].to;
    to[TN_BOOL] = to[TN_I8] = to[TN_U8] = to_8_bits;
    to[TN_I16] = to[TN_U16] = to_16_bits;
    to[TN_I32] = to[TN_U32] = to_32_bits;
    to[TN_I64] = to[TN_U64] = to_64_bits;
    to[TN_F16] = to_f16;
    to[TN_BF16] = to_bf16;
    to[TN_F32] = to_f32;
    to[TN_F64] = to_f64;
    to[TN_C64] = to_c64;
    to[TN_C128] = to_c128;
}
