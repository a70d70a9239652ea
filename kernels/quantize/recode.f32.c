/* Between values and i32 codes, bit for bit as the f64 formulas have it. Those run in plain loops,
 * which are left to the vectorizer because the widths differ. Small codes are first estimated in
 * f32, and only a step with a value close to half way between two codes takes the formulas. */
#include "kernels/quantize/slots.h"
#include "kernels/simd/vector.h"

enum { STEP = 4 * LANES };

/* (code - zero) / scale. A product with the rounded reciprocal, corrected once by its remainder, is
 * the correctly rounded quotient (Brisebarre, Muller and Raina, 2004), and takes half the time. */
INLINE f64 value_of(encoding e, f64 code) {
    const f64 steps = code - e.zero;
    if (!FMA_IS_FUSED) return steps / e.scale;
    const f64 reciprocal = 1 / e.scale;
    const f64 estimate = steps * reciprocal;
    return fma(fma(-estimate, e.scale, steps), reciprocal, estimate);
}

/* Encodes elements [first, end). */
typedef void exact_fn(const map_run *run, size_t first, size_t end);

INLINE void encode_exactly(const map_run *run, size_t first, size_t end, tn_dtype source) {
    const recoding how = *(const recoding *)run->attributes;
    const void *restrict in = run->in[0];
    i32 *restrict out = run->out;
    for (size_t i = first; i < end; i++) {
        f64 value = source == TN_F32   ? ((const f32 *)in)[i]
                    : source == TN_F64 ? ((const f64 *)in)[i]
                                       : value_of(how.from, ((const i32 *)in)[i]);
        out[i] = (i32)code_of(how.to, value);
    }
}

static void encode_f32_exactly(const map_run *run, size_t first, size_t end) {
    encode_exactly(run, first, end, TN_F32);
}
static void encode_i32_exactly(const map_run *run, size_t first, size_t end) {
    encode_exactly(run, first, end, TN_I32);
}

/* code - zero is R(x * factor), clamped to [low, high]. */
typedef struct {
    f32 factor, low, high;
    f32 trusted; /* an estimate nearer than this to an integer rounds as the exact value does */
    i32 zero;
} estimator;

/* x, the factor and their product each round by 2^-24 at most, so 2^-22 of the largest product
 * bounds the error. Past LARGEST too many estimates would be in doubt. */
INLINE bool plan_estimates(encoding to, f64 factor, estimator *plan) {
    enum { LARGEST = 2048 };
    const f64 low = to.lowest - to.zero;
    const f64 high = to.highest - to.zero;
    const f64 largest = -low > high ? -low : high;
    if (largest > LARGEST || factor < FLT_MIN || factor > FLT_MAX) return false;
    *plan =
        (estimator){(f32)factor, (f32)low, (f32)high, (f32)(0.5 - largest * 0x1p-22), (i32)to.zero};
    return true;
}

/* Sets the sign bit of the lanes of `doubts` whose codes may be wrong, as that of a NaN is. */
INLINE ivec estimate_codes(const estimator *plan, vec x, ivec *doubts) {
    const vec shifter = splat(0x1.8p23F); /* adding it leaves the nearest integer in the low bits */
    const vec estimate = lesser(splat(plan->high), greater(splat(plan->low), x * plan->factor));
    const vec shifted = estimate + shifter;
    *doubts |= (ivec)splat(plan->trusted) - (ivec)vabs(estimate - (shifted - shifter));
    return (ivec)((uvec)shifted + ((u32)plan->zero - (uvec)shifter));
}

/* How far codes lie above `zero`. A distance past 31 bits is left in doubt. */
INLINE vec heights_above(ivec codes, i32 zero, ivec *doubts) {
    const ivec heights = (ivec)((uvec)codes - (u32)zero) & (codes > zero);
    *doubts |= heights;
    return __builtin_convertvector(heights, vec);
}

INLINE void encode_by_estimates(const map_run *run, estimator plan, bool from_codes, i32 from_zero,
                                exact_fn *exactly) {
    const lane *in = run->in[0];
    lane *out = run->out;
    const size_t count = run->count;
    size_t i = 0;
    for (; i + STEP <= count; i += STEP) {
        ivec doubts = {0};
        UNROLLED for (size_t j = 0; j < STEP; j += LANES) {
            vec x = load(in + i + j);
            if (from_codes) x = heights_above((ivec)x, from_zero, &doubts);
            store(out + i + j, (vec)estimate_codes(&plan, x, &doubts));
        }
        if (RARELY(any(doubts < 0))) exactly(run, i, i + STEP);
    }
    exactly(run, i, count);
}

static const char *encode_f32(const map_run *run) {
    const recoding *how = run->attributes;
    estimator plan;
    if (plan_estimates(how->to, how->to.scale, &plan))
        encode_by_estimates(run, plan, false, 0, encode_f32_exactly);
    else
        encode_f32_exactly(run, 0, run->count);
    return NULL;
}

static const char *encode_f64(const map_run *run) {
    encode_exactly(run, 0, run->count, TN_F64);
    return NULL;
}

static const char *encode_i32(const map_run *run) {
    const recoding *how = run->attributes;
    estimator plan;
    if (how->from.zero >= INT32_MIN && how->from.zero <= INT32_MAX &&
        plan_estimates(how->to, how->to.scale / how->from.scale, &plan))
        encode_by_estimates(run, plan, true, (i32)how->from.zero, encode_i32_exactly);
    else
        encode_i32_exactly(run, 0, run->count);
    return NULL;
}

static const char *decode(const map_run *run) {
    const encoding from = ((const recoding *)run->attributes)->from;
    const i32 *restrict in = run->in[0];
    f32 *restrict out = run->out;
    const size_t count = run->count;
    for (size_t i = 0; i < count; i++) out[i] = (f32)value_of(from, in[i]);
    return NULL;
}

PROVIDE_KERNELS(dtype) {
    quantize_slots[dtype].encode = encode_f32;
    quantize_slots[TN_F64].encode = encode_f64;
    quantize_slots[TN_I32].encode = encode_i32;
    quantize_slots[TN_I32].decode = decode;
}
