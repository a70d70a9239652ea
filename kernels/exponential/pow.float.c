/* x^y as C defines it: |x|^y, and then the sign. Worst errors measured, in ULP:
 * 1.3 in f32, 1.3 in f64. */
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

/* The commonest exponents have formulas of their own. Every path takes those, so that a repeated
 * exponent changes no bit. */
INLINE vec first_power(operands in) { return in.x; }
INLINE vec second_power(operands in) { return in.x * in.x; }
INLINE vec third_power(operands in) { return in.x * in.x * in.x; }
INLINE vec inverse(operands in) { return 1 / in.x; }
INLINE vec root(operands in) { return vsqrt(choose((mask)(in.x == -INFINITY), -in.x, in.x + 0)); }

INLINE vec with_products(vec power, operands in) {
    power = choose((mask)(in.y == 2), second_power(in), power);
    return choose((mask)(in.y == 3), third_power(in), power);
}

INLINE mask takes_divider(operands in) { return (mask)(in.y == -1) | (mask)(in.y == (lane)0.5); }

INLINE vec pow_of_finite(operands in) {
    const vec power = with_sign(power_of_positive(vabs(in.x), in.y), in);
    return with_products(choose((mask)(in.y == 1), first_power(in), power), in);
}

INLINE mask pow_is_limit(operands in) {
    return (mask)(in.x == 0) | ~(is_finite(in.x) & is_finite(in.y));
}

/* A limit is 0, 1 or infinity, by the sign of y log |x|. */
INLINE vec pow_limit(operands in) {
    vec growth = (vabs(in.x) - 1) * in.y;
    vec size = choose((mask)(growth > 0), splat(INFINITY), (vec)is_nan(growth));
    return with_sign(choose((mask)(in.y == 0) | (mask)(vabs(in.x) == 1), splat(1), size), in);
}

static vec pow_of_any(operands in) {
    vec power = choose((mask)(in.y < 0), inverse(in), root(in));
    if (!any(~takes_divider(in))) return power;
    return choose(takes_divider(in), power,
                  choose(pow_is_limit(in), pow_limit(in), pow_of_finite(in)));
}

#if FMA_IS_FUSED

#if PICKS_32_FLOATS
#include "kernels/exponential/pow_by_tables.h"
#else
#include "kernels/exponential/pow_by_pairs.h"
#endif

INLINE vec pow_of_moderate_positive(operands in) { return moderate_power(in.x, in.y); }

INLINE vec pow_of_moderate(operands in) {
    vec size = moderate_power(vabs(in.x), in.y);
    vec shifted_y = in.y + ROUNDING_SHIFT;
    /* What a negative x adds: the sign for an odd y, and a NaN for a fractional one. */
    uvec if_negative =
        (uvec)shifted_y << (LANE_BITS - 1) | (uvec)(shifted_y - ROUNDING_SHIFT != in.y);
    vec power = (vec)((uvec)size | (if_negative & (uvec)((ivec)in.x >> (LANE_BITS - 1))));
    return with_products(power, in);
}

INLINE mask pow_is_extreme(operands in) {
    return is_out_of_reach(vabs(in.x), in.y) | takes_divider(in);
}

INLINE mask pow_is_not_plain(operands in) {
    return is_out_of_reach(in.x, in.y) | (mask)(vround(in.y) == in.y) | (mask)(in.y == (lane)0.5);
}

static vec pow_of_not_plain(operands in) {
    const vec power = pow_of_moderate(in);
    return any(pow_is_extreme(in)) ? choose(pow_is_extreme(in), pow_of_any(in), power) : power;
}

/* Fractional exponents need no sign and no product. Both loops give the same bits, so the first
 * exponent may choose. */
INLINE const char *map_pow(const map_run *run) {
    const vec first = splat(*(const lane *)run->in[1]);
    if (!any((mask)(vround(first) == first)))
        return map_guarded(run, 2, pow_of_moderate_positive, pow_is_not_plain, pow_of_not_plain);
    return map_guarded(run, 2, pow_of_moderate, pow_is_extreme, pow_of_any);
}

#else

INLINE mask pow_is_rare(operands in) { return pow_is_limit(in) | takes_divider(in); }

INLINE const char *map_pow(const map_run *run) {
    return map_guarded(run, 2, pow_of_finite, pow_is_rare, pow_of_any);
}

#endif

static const char *run_pow(const map_run *run) {
    if (run->scalars == 1U << 1) {
        lane exponent = *(const lane *)run->in[1];
        if (exponent == 1) return map(run, 1, first_power);
        if (exponent == 2) return map(run, 1, second_power);
        if (exponent == 3) return map(run, 1, third_power);
        if (exponent == -1) return map(run, 1, inverse);
        if (exponent == (lane)0.5) return map(run, 1, root);
    }
    return map_pow(run);
}

PROVIDE_KERNELS(dtype) { exponential_slots[dtype].pow = run_pow; }
