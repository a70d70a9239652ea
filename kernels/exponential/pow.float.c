/* x^y as C defines it: |x|^y, and then the sign. Worst errors measured, in ULP:
 * 1.2 in f32, 0.9 in f64. */
#include "kernels/exponential/log.h"
#include "kernels/exponential/slots.h"
#include "kernels/loops/map.h"
#include "kernels/simd/sleef.h"

#if LANE_BITS == 32

/* 2^(y log2 x) in f64, so a power that f32 can hold comes out exactly. With x = 2^n m, m in
 * [sqrt(1/2), sqrt(2)) and s = (m - 1) / (m + 1), log2 x = n + s P(s^2). On |r| <= 1/2,
 * 2^r = 1 + r Q(r). P and Q are minimax fits of the relative error (fit.py). */
static const f64 log2_series[] = {0x1.71547652bee6ep+1, 0x1.ec709d1250235p-1, 0x1.2777803ab4a15p-1,
                                  0x1.a58d66dd9a854p-2, 0x1.5cea83f5f1eb8p-2};
static const f64 exp2_tail[] = {0x1.62e42ff0e1938p-1, 0x1.ebfbe07787229p-3,  0x1.c6b08ac06ba71p-5,
                                0x1.3b29f39d5476ep-7, 0x1.5d8a85fe234bap-10, 0x1.445c83fb4322dp-13,
                                0x1.fde5fee9747a3p-17};

INLINE f64v wide_splat(f64 x) { return x - (f64v){0}; }

INLINE f64v wide_horner(f64v x, const f64 *c, size_t count) {
    f64v sum = wide_splat(c[count - 1]);
    UNROLLED for (size_t i = count - 1; i > 0; i--) sum = vfma(sum, x, wide_splat(c[i - 1]));
    return sum;
}

INLINE f64v wide_log2(f64v x) {
    u64v biased = ((u64v)x + ((u64v)wide_splat(1) - (u64v)wide_splat(M_SQRT1_2))) >> 52;
    f64v n = (f64v)(biased | (u64v)wide_splat(0x1p52)) - (0x1p52 + 1023);
    f64v m = (f64v)((u64v)x + (u64v)wide_splat(1) - (biased << 52));
    f64v s = (m - 1) / (m + 1);
    return vfma(wide_horner(s * s, log2_series, COUNT_OF(log2_series)), s, n);
}

/* Beyond the clamp, f32 has only 0 and infinity. */
INLINE f64v wide_exp2(f64v x) {
    f64v clamped = lesser(greater(x, wide_splat(-160)), wide_splat(160));
    f64v shifted_n = clamped + 0x1.8p52;
    f64v r = clamped - (shifted_n - 0x1.8p52);
    f64v power = vfma(wide_horner(r, exp2_tail, COUNT_OF(exp2_tail)), r, wide_splat(1));
    return (f64v)((u64v)power + ((u64v)shifted_n << 52));
}

INLINE vec power_of_positive(vec x, vec y) {
    return narrow(wide_exp2(widen_low(y) * wide_log2(widen_low(x))),
                  wide_exp2(widen_high(y) * wide_log2(widen_high(x))));
}

#else

/* SLEEF 3.5 overflows a little too early, so libm checks each infinity. */
static __attribute__((noinline)) vec power_of_positive(vec x, vec y) {
    vec power = SLEEF(pow, u10)(x, y);
    mask overflowed = (mask)(power == INFINITY);
    if (!RARELY(any(overflowed))) return power;
    for (int i = 0; i < LANES; i++)
        if (overflowed[i]) power[i] = pow(x[i], y[i]);
    return power;
}

#endif

/* x^y from |x|^y. */
INLINE vec with_sign(vec size, operands in) {
    vec half = in.y * (lane)0.5;
    mask whole = (mask)(vround(in.y) == in.y);
    mask odd = whole & (mask)(vround(half) != half);
    mask undefined = ~whole & (mask)(in.x < 0) & is_finite(in.x);
    return (vec)((mask)flip_sign(size, zero_unless(odd, in.x)) | undefined);
}

INLINE vec first_power(operands in) { return in.x; }
INLINE vec second_power(operands in) { return in.x * in.x; }

/* It takes the first and second powers as run_pow does, so a repeated exponent changes no bit. */
INLINE vec pow_of_finite(operands in) {
    vec power = with_sign(power_of_positive(vabs(in.x), in.y), in);
    power = choose((mask)(in.y == 1), first_power(in), power);
    return choose((mask)(in.y == 2), second_power(in), power);
}

INLINE mask pow_is_limit(operands in) {
    return (mask)(in.x == 0) | ~(is_finite(in.x) & is_finite(in.y));
}

/* A limit is 0, 1 or infinity, by the sign of y log |x|. */
static vec pow_limit(operands in) {
    vec growth = (vabs(in.x) - 1) * in.y;
    vec size = choose((mask)(growth > 0), splat(INFINITY), (vec)is_nan(growth));
    return with_sign(choose((mask)(in.y == 0) | (mask)(vabs(in.x) == 1), splat(1), size), in);
}

#if LANE_BITS == 32 && FMA_IS_FUSED

/* For a moderate exponent and a normal result, pairs of f32 do as well as f64, with twice the
 * lanes. log2 x = n + s (2 / ln 2 + P(s^2)), and 2^r = 1 + r ln 2 + r^2 Q(r), where P and Q make up
 * for the rounding of the constants. */
static const lane log2_rest[] = {0x1.fee398p-26F, 0x1.ec7124p-1F, 0x1.273698p-1F, 0x1.bc9bb6p-2F};
static const lane exp2_rest[] = {0x1.ebfbdcp-3F, 0x1.c6afa8p-5F, 0x1.3b2ed4p-7F, 0x1.5eecb8p-10F,
                                 0x1.402442p-13F};

typedef struct {
    vec high, low;
} pair;

INLINE pair paired_log2(vec x) {
    const vec slope = splat(2 * LOG2_E);
    const log_reduction m = split_off_exponent(x);
    vec s = m.r / (2 + m.r);
    /* s lacks the remainder of its division over 2 + r, and 2 / (2 + r) = 1 - s. */
    vec lost = vfma(-s, m.r, m.r - (s + s)) * vfma(s, splat(-LOG2_E), splat(LOG2_E));
    vec small = vfma(s, POLYNOMIAL(s * s, log2_rest), lost);
    vec high = vfma(s, slope, m.n) + small;
    return (pair){high, vfma(s, slope, m.n - high) + small};
}

INLINE vec paired_exp2(pair x) {
    const vec ln2 = splat((lane)M_LN2);
    vec shifted_n = x.high + ROUNDING_SHIFT;
    vec r = x.high - (shifted_n - ROUNDING_SHIFT);
    vec high = vfma(r, ln2, splat(1));
    vec low = vfma(POLYNOMIAL(r, exp2_rest), r * r, vfma(r, ln2, 1 - high));
    return add_to_exponent(high + vfma(x.low * ln2, high + low, low), (uvec)shifted_n);
}

INLINE vec pow_of_moderate(operands in) {
    const pair log = paired_log2(vabs(in.x));
    vec high = in.y * log.high;
    vec size = paired_exp2((pair){high, vfma(in.y, log.low, vfma(in.y, log.high, -high))});
    vec shifted_y = in.y + ROUNDING_SHIFT;
    /* What a negative x adds: the sign for an odd y, and a NaN for a fractional one. */
    uvec if_negative =
        (uvec)shifted_y << (LANE_BITS - 1) | (uvec)(shifted_y - ROUNDING_SHIFT != in.y);
    vec power = (vec)((uvec)size | (if_negative & (uvec)((ivec)in.x >> (LANE_BITS - 1))));
    return choose((mask)(in.y == 2), second_power(in), power);
}

/* |log2 x| <= |n| + 1/2. Adding more keeps |y| below 32 as well. */
INLINE mask pow_is_extreme(operands in) {
    vec size = vabs(in.x);
    return log_is_out_of_range(size) | exceeds(in.y * (vabs(split_off_exponent(size).n) + 4), 125);
}

static vec pow_of_any(operands in) {
    return choose(pow_is_limit(in), pow_limit(in), pow_of_finite(in));
}

INLINE const char *map_pow(const map_run *run) {
    return map_guarded(run, 2, pow_of_moderate, pow_is_extreme, pow_of_any);
}

#else

INLINE const char *map_pow(const map_run *run) {
    return map_guarded(run, 2, pow_of_finite, pow_is_limit, pow_limit);
}

#endif

static const char *run_pow(const map_run *run) {
    if (run->scalars == 1U << 1) {
        lane exponent = *(const lane *)run->in[1];
        if (exponent == 1) return map(run, 1, first_power);
        if (exponent == 2) return map(run, 1, second_power);
    }
    return map_pow(run);
}

PROVIDE_KERNELS(dtype) { exponential_slots[dtype].pow = run_pow; }
