/* Casts from bool. Any byte but 0 is true, and becomes the bits of the target's 1. */
#include "kernels/cast/loop.h"
#include "kernels/cast/slots.h"

INLINE void spread(u8 *restrict out, const u8 *restrict in, size_t size, u64 one) {
    if (size == 16) {
        for (size_t i = 0; i < CAST_STEP; i++)
            memcpy(out + i * size, (const u64[]){in[i] ? one : 0, 0}, size);
        return;
    }
    UNROLLED for (size_t bits = 8 * size; bits < 64; bits *= 2) one |= one << bits;
    UNROLLED for (size_t j = 0; j < size; j++)
        store(out + j * LANES, (vec)((u64v)load_bools(in + j * LANES / size, size) & one));
}

#define F32_ONE 0x3f800000U
#define F64_ONE 0x3ff0000000000000U

CAST_KERNEL(to_8_bits, 1, spread(out, in, 1, 1))
CAST_KERNEL(to_16_bits, 2, spread(out, in, 2, 1))
CAST_KERNEL(to_32_bits, 4, spread(out, in, 4, 1))
CAST_KERNEL(to_64_bits, 8, spread(out, in, 8, 1))
CAST_KERNEL(to_f16, 2, spread(out, in, 2, 0x3c00))
CAST_KERNEL(to_bf16, 2, spread(out, in, 2, F32_ONE >> 16))
CAST_KERNEL(to_f32, 4, spread(out, in, 4, F32_ONE))
CAST_KERNEL(to_f64, 8, spread(out, in, 8, F64_ONE))
CAST_KERNEL(to_c64, 8, spread(out, in, 8, F32_ONE))
CAST_KERNEL(to_c128, 16, spread(out, in, 16, F64_ONE))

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
