/* The wrappers for AArch64 NEON. portable.h states what each does. */
#ifndef KERNELS_SIMD_NEON_H
#define KERNELS_SIMD_NEON_H

#include <arm_neon.h>

#include "kernels/simd/narrow.h"

#define THIS_ISA ISA_NEON
#define VECTOR_REGISTERS 32

#define FMA_IS_FUSED 1
INLINE f32v fma_f32(f32v a, f32v b, f32v c) { return vfmaq_f32(c, a, b); }
INLINE f64v fma_f64(f64v a, f64v b, f64v c) { return vfmaq_f64(c, a, b); }

INLINE f32v sqrt_f32(f32v x) { return vsqrtq_f32(x); }
INLINE f64v sqrt_f64(f64v x) { return vsqrtq_f64(x); }

INLINE u8v blend(u8v mask, u8v a, u8v b) { return vbslq_u8(mask, a, b); }

/* fmin and fmax treat NaN and zeros differently, so these compare. */
INLINE f32v lesser_f32(f32v a, f32v b) { return vbslq_f32(vcltq_f32(a, b), a, b); }
INLINE f64v lesser_f64(f64v a, f64v b) { return vbslq_f64(vcltq_f64(a, b), a, b); }
INLINE f32v greater_f32(f32v a, f32v b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
INLINE f64v greater_f64(f64v a, f64v b) { return vbslq_f64(vcgtq_f64(a, b), a, b); }

INLINE f32v round_f32(f32v x) { return vrndnq_f32(x); }
INLINE f64v round_f64(f64v x) { return vrndnq_f64(x); }
INLINE f32v floor_f32(f32v x) { return vrndmq_f32(x); }
INLINE f64v floor_f64(f64v x) { return vrndmq_f64(x); }

INLINE u64v multiply_halves(u64v a, u64v b) { return vmull_u32(vmovn_u64(a), vmovn_u64(b)); }

INLINE bool any_set(u8v mask) { return vmaxvq_u32((uint32x4_t)mask) != 0; }

INLINE f64v widen_low(f32v x) { return vcvt_f64_f32(vget_low_f32(x)); }
INLINE f64v widen_high(f32v x) { return vcvt_high_f64_f32(x); }
INLINE f32v narrow(f64v low, f64v high) { return vcvt_high_f32_f64(vcvt_f32_f64(low), high); }

INLINE f32v load_f16(const u16 *from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
INLINE void store_f16(u16 *to, f32v x) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x))); }

#endif
