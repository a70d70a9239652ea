/* Real and complex products. Exponents are summed apart from the significands, so no partial
 * product overflows or underflows, and a zero wins over any finite factors. */
#include "kernels/loops/fold.h"
#include "kernels/loops/map_complex.h"
#include "kernels/reduce/slots.h"

/* Lanes in a number. A real number's imaginary part is never read. */
enum { REAL = 1, COMPLEX = 2 };

/* So many significands multiply within the normal range, even those of subnormals. */
enum { FACTORS = 4 };

/* significand 2^exponent */
typedef struct {
    cvec significand;
    vec exponent;
} scaled;

#define WHOLE_SHIFT BY_PRECISION(0x1p23F, 0x1p52)

INLINE scaled scaled_one(void) { return (scaled){{splat(1), splat(0)}, splat(0)}; }

INLINE cvec times_number(cvec x, cvec y, int parts) {
    return parts == COMPLEX ? complex_product(x, y) : (cvec){x.re * y.re, splat(0)};
}

/* Divides by a power of two near the size, and adds its biased exponent to `fields`. */
INLINE cvec significand_of(cvec z, uvec *fields, int parts) {
    const uvec field = (uvec)splat(INFINITY);
    vec power = (vec)((uvec)z.re & field);
    if (parts == COMPLEX) power = greater(power, (vec)((uvec)z.im & field));
    power = lesser(power, splat(1 / LANE_SMALLEST_NORMAL));
    *fields += (uvec)power >> FRACTION_BITS;
    vec inverse = (vec)((uvec)splat(2 / LANE_SMALLEST_NORMAL) - (uvec)power);
    return (cvec){z.re * inverse, parts == COMPLEX ? z.im * inverse : splat(0)};
}

/* Multiplies by a constant `count` of factors, at most FACTORS. */
INLINE scaled multiplied(scaled product, const cvec *factors, int count, int parts) {
    uvec fields = (uvec)splat(WHOLE_SHIFT);
    cvec part = significand_of(factors[0], &fields, parts);
    UNROLLED for (int j = 1; j < count; j++) part =
        times_number(part, significand_of(factors[j], &fields, parts), parts);
    part = significand_of(times_number(product.significand, part, parts), &fields, parts);
    const lane offset = WHOLE_SHIFT + (lane)((count + 1) * EXPONENT_BIAS);
    return (scaled){part, product.exponent + ((vec)fields - offset)};
}

static scaled joined(scaled a, scaled b, int parts) {
    a.exponent += b.exponent;
    return multiplied(a, &b.significand, 1, parts);
}

/* Missing numbers are 1. */
INLINE cvec load_factors(const lane *from, size_t count, int parts) {
    if (parts == REAL) return (cvec){load_first(from, count, 1), splat(0)};
    cvec z = load_complex(from, count);
    return (cvec){z.re, zero_unless(first_lanes(count), z.im)};
}

/* Multiplies by `count` vectors of `width` numbers, which lie `stride` numbers apart. */
INLINE scaled multiply_down(scaled product, const lane *from, ptrdiff_t stride, ptrdiff_t count,
                            size_t width, int parts) {
    cvec factors[FACTORS];
    ptrdiff_t i = 0;
    for (; (HAS_MASKED_ACCESS || width == LANES) && i + FACTORS <= count; i += FACTORS) {
        UNROLLED for (ptrdiff_t j = 0; j < FACTORS; j++) factors[j] =
            load_factors(from + (i + j) * stride * parts, width, parts);
        product = multiplied(product, factors, FACTORS, parts);
    }
    for (; i < count; i++) {
        factors[0] = load_factors(from + i * stride * parts, width, parts);
        product = multiplied(product, factors, 1, parts);
    }
    return product;
}

static void start(reduce_state state, size_t count) {
    for (size_t i = 0; i * LANES < count; i++) ((scaled *)state.data)[i] = scaled_one();
}

INLINE void rows(reduce_state state, const reduce_block *block, int parts) {
    const size_t whole = block->columns / LANES * LANES;
    for (size_t row = 0; row < block->rows; row++) {
        const lane *from = block_row(block, row * parts);
        scaled all = multiply_down(scaled_one(), from, LANES, whole / LANES, LANES, parts);
        if (whole < block->columns)
            all = multiply_down(all, from + whole * parts, 0, 1, block->columns - whole, parts);
        /* At most 16 significands, each of a size from 1 to 3. */
        UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2) {
            const cvec z = all.significand;
            all.significand = times_number(
                z, (cvec){swap_lanes(z.re, distance), swap_lanes(z.im, distance)}, parts);
            all.exponent += swap_lanes(all.exponent, distance);
        }
        const mask own = lane_indices() == (signed_lane)(row % LANES);
        scaled *products = (scaled *)state.data + row / LANES;
        all = joined(*products, all, parts);
        *products = (scaled){{choose(own, all.significand.re, products->significand.re),
                              choose(own, all.significand.im, products->significand.im)},
                             choose(own, all.exponent, products->exponent)};
    }
}

INLINE void columns(reduce_state state, const reduce_block *block, int parts) {
    for (size_t top = 0; top < block->rows; top += FOLD_ROWS) {
        for (size_t i = 0; i < block->columns; i += LANES) {
            scaled *products = (scaled *)state.data + i / LANES;
            *products = multiply_down(*products, block_row(block, top * parts) + i * parts,
                                      block->row_stride, smaller(FOLD_ROWS, block->rows - top),
                                      smaller(LANES, block->columns - i), parts);
        }
    }
}

static void merge(reduce_state state, reduce_state later, size_t count, int parts) {
    scaled *products = state.data;
    for (size_t i = 0; i * LANES < count; i++)
        products[i] = joined(products[i], ((const scaled *)later.data)[i], parts);
}

INLINE vec power_of_two(vec exponent) {
    return (vec)((uvec)(exponent + (WHOLE_SHIFT + EXPONENT_BIAS)) << FRACTION_BITS);
}

/* The power is applied in two halves, so that only the last product rounds. */
static void finish(lane *out, reduce_state state, size_t count, int parts) {
    const vec limit = splat(2 * (EXPONENT_BIAS - 1));
    for (size_t i = 0; i < count; i += LANES) {
        const scaled product = ((const scaled *)state.data)[i / LANES];
        const vec exponent = lesser(greater(product.exponent, -limit), limit);
        const vec half = vround(exponent / 2);
        const vec first = power_of_two(half);
        const vec second = power_of_two(exponent - half);
        const cvec z = {product.significand.re * first * second,
                        product.significand.im * first * second};
        if (parts == COMPLEX)
            store_complex(out + 2 * i, z, smaller(LANES, count - i));
        else
            store_first(out + i, z.re, smaller(LANES, count - i));
    }
}

static void real_rows(reduce_state state, const reduce_block *block) { rows(state, block, REAL); }
static void real_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, REAL);
}
static void real_merge(reduce_state state, reduce_state later, size_t count) {
    merge(state, later, count, REAL);
}
static void real_finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    finish(out, state, count, REAL);
}

static void complex_rows(reduce_state state, const reduce_block *block) {
    rows(state, block, COMPLEX);
}
static void complex_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, COMPLEX);
}
static void complex_merge(reduce_state state, reduce_state later, size_t count) {
    merge(state, later, count, COMPLEX);
}
static void complex_finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    finish(out, state, count, COMPLEX);
}

static const reducer of_reals = {start, real_rows, real_columns, real_merge, real_finish};
static const reducer of_complex = {start, complex_rows, complex_columns, complex_merge,
                                   complex_finish};

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].prod = &of_reals;
    reduce_slots[BY_PRECISION(TN_C64, TN_C128)].prod = &of_complex;
}
