/* Real and complex products. Exponents are summed apart from the significands, so no partial
 * product overflows or underflows, and a zero wins over any finite factors. */
#include "kernels/loops/fold.h"
#include "kernels/reduce/factors.h"
#include "kernels/reduce/slots.h"

/* So many significands multiply within the normal range, even those of subnormals. So do
 * as many factors of f32. */
enum { FACTORS = 4 };

/* significand 2^exponent */
typedef struct {
    cvec significand;
    vec exponent;
} scaled;

#define WHOLE_SHIFT 0x1p52

INLINE scaled scaled_one(void) { return (scaled){{splat(1), splat(0)}, splat(0)}; }

/* Divides by a power of two near the size, and adds its biased exponent to `fields`. */
INLINE cvec significand_of(cvec z, uvec *fields, tn_dtype dtype) {
    const uvec field = (uvec)splat(INFINITY);
    vec power = (vec)((uvec)z.re & field);
    if (is_complex(dtype)) power = greater(power, (vec)((uvec)z.im & field));
    power = lesser(power, splat(1 / LANE_SMALLEST_NORMAL));
    *fields += (uvec)power >> FRACTION_BITS;
    vec inverse = (vec)((uvec)splat(2 / LANE_SMALLEST_NORMAL) - (uvec)power);
    return (cvec){z.re * inverse, is_complex(dtype) ? z.im * inverse : splat(0)};
}

/* Multiplies by a constant `count` of factors, at most FACTORS. */
INLINE scaled multiplied(scaled product, const cvec *factors, int count, tn_dtype dtype) {
    const bool splits = !is_narrow(dtype);
    uvec fields = (uvec)splat(WHOLE_SHIFT);
    cvec part = splits ? significand_of(factors[0], &fields, dtype) : factors[0];
    UNROLLED for (int j = 1; j < count; j++) part =
        times_number(part, splits ? significand_of(factors[j], &fields, dtype) : factors[j], dtype);
    part = significand_of(times_number(product.significand, part, dtype), &fields, dtype);
    const lane offset = WHOLE_SHIFT + (lane)((splits * count + 1) * EXPONENT_BIAS);
    return (scaled){part, product.exponent + ((vec)fields - offset)};
}

static scaled joined(scaled a, scaled b, tn_dtype dtype) {
    a.exponent += b.exponent;
    return multiplied(a, &b.significand, 1, is_complex(dtype) ? TN_C128 : TN_F64);
}

INLINE const char *advanced(const void *from, ptrdiff_t numbers, tn_dtype dtype) {
    return (const char *)from + numbers * (ptrdiff_t)number_bytes(dtype);
}

/* Multiplies by `count` vectors of `width` numbers, which lie `stride` numbers apart. */
INLINE scaled multiply_down(scaled product, const char *from, ptrdiff_t stride, ptrdiff_t count,
                            size_t width, tn_dtype dtype) {
    cvec factors[FACTORS];
    ptrdiff_t i = 0;
    for (; (HAS_MASKED_ACCESS || width == LANES) && i + FACTORS <= count; i += FACTORS) {
        UNROLLED for (ptrdiff_t j = 0; j < FACTORS; j++) factors[j] =
            load_numbers(advanced(from, (i + j) * stride, dtype), width, dtype);
        product = multiplied(product, factors, FACTORS, dtype);
    }
    for (; i < count; i++) {
        factors[0] = load_numbers(advanced(from, i * stride, dtype), width, dtype);
        product = multiplied(product, factors, 1, dtype);
    }
    return product;
}

/* The whole vectors of a row. Two chains hide the latency. */
INLINE scaled multiply_run(const char *from, size_t vectors, tn_dtype dtype) {
    enum { STEP = 2 * FACTORS };
    scaled even = scaled_one(), odd = even;
    for (size_t i = STEP; i <= vectors; i += STEP, from = advanced(from, STEP * LANES, dtype)) {
        even = multiply_down(even, from, LANES, FACTORS, LANES, dtype);
        odd = multiply_down(odd, advanced(from, FACTORS * LANES, dtype), LANES, FACTORS, LANES,
                            dtype);
    }
    return multiply_down(vectors < STEP ? even : joined(even, odd, dtype), from, LANES,
                         vectors % STEP, LANES, dtype);
}

static void start(reduce_state state, size_t count) {
    for (size_t i = 0; i * LANES < count; i++) ((scaled *)state.data)[i] = scaled_one();
}

INLINE void rows(reduce_state state, const reduce_block *block, tn_dtype dtype) {
    const size_t whole = block->columns / LANES * LANES;
    for (size_t row = 0; row < block->rows; row++) {
        const char *from = advanced(block->data, (ptrdiff_t)row * block->row_stride, dtype);
        scaled all = multiply_run(from, whole / LANES, dtype);
        if (whole < block->columns)
            all = multiply_down(all, advanced(from, whole, dtype), 0, 1, block->columns - whole,
                                dtype);
        /* At most 8 significands, each of a size from 1 to 3. */
        UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2) {
            const cvec z = all.significand;
            all.significand = times_number(
                z, (cvec){swap_lanes(z.re, distance), swap_lanes(z.im, distance)}, dtype);
            all.exponent += swap_lanes(all.exponent, distance);
        }
        const mask own = lane_indices() == (signed_lane)(row % LANES);
        scaled *products = (scaled *)state.data + row / LANES;
        all = joined(*products, all, dtype);
        *products = (scaled){{choose(own, all.significand.re, products->significand.re),
                              choose(own, all.significand.im, products->significand.im)},
                             choose(own, all.exponent, products->exponent)};
    }
}

INLINE void columns(reduce_state state, const reduce_block *block, tn_dtype dtype) {
    for (size_t top = 0; top < block->rows; top += FOLD_ROWS) {
        for (size_t i = 0; i < block->columns; i += LANES) {
            scaled *products = (scaled *)state.data + i / LANES;
            *products = multiply_down(
                *products,
                advanced(block->data, (ptrdiff_t)top * block->row_stride + (ptrdiff_t)i, dtype),
                block->row_stride, smaller(FOLD_ROWS, block->rows - top),
                smaller(LANES, block->columns - i), dtype);
        }
    }
}

static void merge(reduce_state state, reduce_state later, size_t count, tn_dtype dtype) {
    scaled *products = state.data;
    for (size_t i = 0; i * LANES < count; i++)
        products[i] = joined(products[i], ((const scaled *)later.data)[i], dtype);
}

INLINE vec power_of_two(vec exponent) {
    return (vec)((uvec)(exponent + (WHOLE_SHIFT + EXPONENT_BIAS)) << FRACTION_BITS);
}

/* The power is applied in two halves, so that only the last product rounds. */
static void finish(char *out, reduce_state state, size_t count, tn_dtype dtype) {
    const vec limit = splat(2 * (EXPONENT_BIAS - 1));
    for (size_t i = 0; i < count; i += LANES) {
        const scaled product = ((const scaled *)state.data)[i / LANES];
        const vec exponent = lesser(greater(product.exponent, -limit), limit);
        const vec half = vround(exponent / 2);
        const vec first = power_of_two(half);
        const vec second = power_of_two(exponent - half);
        const cvec z = {product.significand.re * first * second,
                        product.significand.im * first * second};
        store_numbers(out + i * number_bytes(dtype), z, smaller(LANES, count - i), dtype);
    }
}

#define REDUCER(name, dtype)                                                                       \
    static void name##_rows(reduce_state s, const reduce_block *b) { rows(s, b, dtype); }          \
    static void name##_columns(reduce_state s, const reduce_block *b) { columns(s, b, dtype); }    \
    static void name##_merge(reduce_state s, reduce_state later, size_t count) {                   \
        merge(s, later, count, dtype);                                                             \
    }                                                                                              \
    static void name##_finish(void *out, reduce_state s, size_t count, int64_t length) {           \
        (void)length;                                                                              \
        finish(out, s, count, dtype);                                                              \
    }                                                                                              \
    static const reducer name = {start, name##_rows, name##_columns, name##_merge, name##_finish};

REDUCER(of_f32, TN_F32)
REDUCER(of_f64, TN_F64)
REDUCER(of_c64, TN_C64)
REDUCER(of_c128, TN_C128)

PROVIDE_KERNELS(dtype) {
    reduce_slots[TN_F32].prod = &of_f32;
    reduce_slots[dtype].prod = &of_f64;
    reduce_slots[TN_C64].prod = &of_c64;
    reduce_slots[TN_C128].prod = &of_c128;
}
