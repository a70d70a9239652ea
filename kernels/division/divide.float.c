/* Exact whole quotients and remainders of floats. While every integer is a float, n = floor(x / y)
 * is right, or 1 too large because the division rounded up to an integer. The sign of x - n y tells
 * which, and a fused multiply-add gives that sign without error. */
#include "kernels/division/slots.h"
#include "kernels/loops/map.h"

/* From here on, some integers are no floats. */
#define SPARSE_INTEGERS BY_PRECISION(0x1p24F, 0x1p53)

/* x - n y, rounded once. */
INLINE vec residue(vec x, vec n, vec y) {
    if (FMA_IS_FUSED) return vfma(-n, y, x);
    for (int i = 0; i < LANES; i++) x[i] = BY_PRECISION(fmaf, fma)(-n[i], y[i], x[i]);
    return x;
}

INLINE vec small_floor(vec x, vec y) {
    vec n = vfloor(x / y);
    return n - zero_unless((mask)(flip_sign(residue(x, n, y), y) < 0), splat(1));
}

/* The rounded quotient is an integer, and its residue is exact. Adding the floor of what that holds
 * rounds the exact floor once. */
static __attribute__((noinline)) vec large_floor(vec x, vec y) {
    vec n = x / y;
    return n + small_floor(residue(x, n, y), y);
}

INLINE mask is_large(vec quotient) {
    return (mask)(vabs(quotient) >= SPARSE_INTEGERS) & is_finite(quotient);
}

/* Each repeats the division of its fast path, which the compiler then does once. */
INLINE mask floor_is_large(operands in) { return is_large(in.x / in.y); }
INLINE mask truncation_is_large(operands in) { return is_large(vabs(in.x) / vabs(in.y)); }

INLINE vec signed_as_quotient(vec size, operands in) {
    return flip_sign(flip_sign(size, in.x), in.y);
}

INLINE vec floor_divide(operands in) { return small_floor(in.x, in.y); }
INLINE vec floor_divide_large(operands in) { return large_floor(in.x, in.y); }
INLINE vec truncate_divide(operands in) {
    return signed_as_quotient(small_floor(vabs(in.x), vabs(in.y)), in);
}
INLINE vec truncate_divide_large(operands in) {
    return signed_as_quotient(large_floor(vabs(in.x), vabs(in.y)), in);
}

/* |x| mod |y|. The residue is a multiple of y's last place and less than |y|, so it is exact. */
INLINE vec small_remainder(operands in) {
    vec x = vabs(in.x);
    vec y = vabs(in.y);
    vec rest = residue(x, vfloor(x / y), y);
    return rest + zero_unless((mask)(rest < 0), y);
}

INLINE mask remainder_is_hard(operands in) {
    return (mask)(vabs(in.x) / vabs(in.y) >= SPARSE_INTEGERS) | (mask)(vabs(in.y) == LANE_HIGHEST);
}

static __attribute__((noinline)) vec any_remainder(vec x, vec y) {
    for (int i = 0; i < LANES; i++) x[i] = BY_PRECISION(fmodf, fmod)(x[i], y[i]);
    return vabs(x);
}

/* The floored remainder, from the size of the truncated one. */
INLINE vec toward_divisor(vec size, operands in) {
    mask opposed = (((ivec)in.x ^ (ivec)in.y) < 0) & (mask)(size != 0);
    return flip_sign(choose(opposed, vabs(in.y) - size, size), in.y);
}

INLINE vec truncate_mod(operands in) { return flip_sign(small_remainder(in), in.x); }
INLINE vec truncate_mod_hard(operands in) { return flip_sign(any_remainder(in.x, in.y), in.x); }
INLINE vec floor_mod(operands in) { return toward_divisor(small_remainder(in), in); }
INLINE vec floor_mod_hard(operands in) { return toward_divisor(any_remainder(in.x, in.y), in); }

static const char *run_floor_divide(const map_run *run) {
    return map_guarded(run, 2, floor_divide, floor_is_large, floor_divide_large);
}
static const char *run_truncate_divide(const map_run *run) {
    return map_guarded(run, 2, truncate_divide, truncation_is_large, truncate_divide_large);
}
static const char *run_truncate_mod(const map_run *run) {
    return map_guarded(run, 2, truncate_mod, remainder_is_hard, truncate_mod_hard);
}
static const char *run_floor_mod(const map_run *run) {
    return map_guarded(run, 2, floor_mod, remainder_is_hard, floor_mod_hard);
}

PROVIDE_KERNELS(dtype) {
    division_slots[dtype].truncate_divide = run_truncate_divide;
    division_slots[dtype].floor_divide = run_floor_divide;
    division_slots[dtype].truncate_mod = run_truncate_mod;
    division_slots[dtype].floor_mod = run_floor_mod;
}
