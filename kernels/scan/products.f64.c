/* cumprod and the linear recurrence of floats and complex numbers. The carry is the real and the
 * imaginary part, in f64. */
#include "kernels/reduce/factors.h"
#include "kernels/scan/columns.h"
#include "kernels/scan/lanes.h"
#include "kernels/simd/opaque.h"
#include "kernels/simd/transpose.h"

enum { UNROLL = 4, SHORT_ROW = 11 };

INLINE carry product_step(carry so_far, void *out, const void *terms, size_t width,
                          tn_dtype dtype) {
    const cvec z =
        times_number((cvec){so_far.first, so_far.second}, load_numbers(terms, width, dtype), dtype);
    store_numbers(out, z, width, dtype);
    return (carry){z.re, z.im};
}

INLINE carry recurrence_step(carry so_far, void *out, const void *terms, const void *factors,
                             size_t width, tn_dtype dtype) {
    const cvec before = {so_far.first, is_complex(dtype) ? so_far.second : splat(0)};
    const cvec carried =
        guarded_by(before, times_number(before, load_numbers(factors, width, dtype), dtype));
    const cvec term = load_numbers(terms, width, dtype);
    const cvec z = {term.re + carried.re, term.im + carried.im};
    store_numbers(out, z, width, dtype);
    return (carry){z.re, z.im};
}

/* Whether a product of some lanes could leave the normal range, though the running one does not. */
INLINE bool has_extreme_factor(vec x, tn_dtype dtype) {
    if (is_narrow(dtype) && LANES <= 4) return false;
    const vec limit = (vec)((uvec)splat(1) + ((u64)(EXPONENT_BIAS / LANES) << FRACTION_BITS));
    return any((mask)(vabs(x) > limit) | ((mask)(vabs(x) < 1 / limit) & (mask)(x != 0)));
}

/* Every lane of the carry is the same. */
INLINE vec scan_vector(vec so_far, char *out, const char *from, size_t count, bool reverse,
                       tn_dtype dtype) {
    vec x = in_travel_order(load_parts(from, count, dtype), reverse);
    if (RARELY(has_extreme_factor(x, dtype))) {
        lane each[LANES];
        store(each, x);
        for (size_t i = 0; i < LANES; i++) each[i] = (so_far *= each[i])[0];
        x = load(each);
    } else {
        const vec own = scan_lanes(x, PRODUCT);
        x = so_far * own;
        so_far *= SHUFFLE(own, own, LAST_LANE);
    }
    store_parts(out, in_travel_order(x, reverse), count, dtype);
    return so_far;
}

/* Several vectors at once, since the products of one alone wait on each other. Returns false,
 * having done nothing, if they need care. */
INLINE bool scan_vectors(vec *so_far, char *out, const char *from, bool reverse, tn_dtype dtype) {
    const ptrdiff_t step = (reverse ? -LANES : LANES) * (ptrdiff_t)number_bytes(dtype);
    vec own[UNROLL];
    bool is_extreme = false;
    UNROLLED for (ptrdiff_t j = 0; j < UNROLL; j++) {
        own[j] = in_travel_order(load_parts(from + j * step, LANES, dtype), reverse);
        is_extreme |= has_extreme_factor(own[j], dtype);
        own[j] = scan_lanes(own[j], PRODUCT);
    }
    if (RARELY(is_extreme)) return false;
    UNROLLED for (ptrdiff_t j = 0; j < UNROLL; j++) {
        store_parts(out + j * step, in_travel_order(*so_far * own[j], reverse), LANES, dtype);
        *so_far *= SHUFFLE(own[j], own[j], LAST_LANE);
    }
    return true;
}

/* `count` elements one by one, `step` apart from `at` on. */
INLINE lane scan_elements(lane so_far, char *out, const char *from, ptrdiff_t at, ptrdiff_t step,
                          size_t count, tn_dtype dtype) {
    GCC_UNROLLS(4)
    for (size_t i = 0; i < count; i++, at += step) {
        so_far *= is_narrow(dtype) ? ((const f32 *)from)[at] : ((const f64 *)from)[at];
        if (is_narrow(dtype))
            ((f32 *)out)[at] = (f32)so_far;
        else
            ((f64 *)out)[at] = so_far;
    }
    return so_far;
}

INLINE lane scan_run(lane start, char *out, const char *from, size_t count, bool reverse,
                     tn_dtype dtype) {
    const size_t size = number_bytes(dtype);
    vec so_far = splat(start);
    size_t done = 0;
    for (; done + UNROLL * LANES <= count; done += UNROLL * LANES) {
        const size_t at = (reverse ? count - LANES - done : done) * size;
        if (!scan_vectors(&so_far, out + at, from + at, reverse, dtype)) break;
    }
    for (; done + LANES <= count; done += LANES) {
        const size_t at = (reverse ? count - LANES - done : done) * size;
        so_far = scan_vector(so_far, out + at, from + at, LANES, reverse, dtype);
    }
    return scan_elements(so_far[0], out, from, (ptrdiff_t)(reverse ? count - done : done) - reverse,
                         reverse ? -1 : 1, count - done, dtype);
}

INLINE void scan_short_rows(lane *so_far, const scan_block *block, size_t columns, tn_dtype dtype) {
    const matrix out = block->operands[SCAN_OUT], terms = block->operands[SCAN_TERMS];
    const ptrdiff_t size = (ptrdiff_t)number_bytes(dtype);
    const ptrdiff_t first = block->reverse ? (ptrdiff_t)columns - 1 : 0;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)block->rows; row++)
        so_far[row] = scan_elements(so_far[row], (char *)out.data + row * out.row_stride * size,
                                    (const char *)terms.data + row * terms.row_stride * size, first,
                                    block->reverse ? -1 : 1, columns, dtype);
}

/* Scans LANES rows. Square blocks of them are transposed, so that each row is scanned in one
 * lane. */
INLINE void scan_transposed_rows(lane *so_far, char *out, const char *from, const scan_block *block,
                                 tn_dtype dtype) {
    const ptrdiff_t size = (ptrdiff_t)number_bytes(dtype);
    const ptrdiff_t out_stride = block->operands[SCAN_OUT].row_stride * size;
    const ptrdiff_t stride = block->operands[SCAN_TERMS].row_stride * size;
    const size_t columns = block->columns, whole = columns / LANES * LANES;
    vec products = load(so_far);
    for (size_t done = 0; done < whole; done += LANES) {
        const ptrdiff_t at = (ptrdiff_t)(block->reverse ? columns - LANES - done : done) * size;
        vec square[LANES];
        prefetch_address((uintptr_t)from + (uintptr_t)(LANES * (stride + (ptrdiff_t)done * size)));
        prefetch_address((uintptr_t)out +
                         (uintptr_t)(LANES * (out_stride + (ptrdiff_t)done * size)));
        UNROLLED for (ptrdiff_t i = 0; i < LANES; i++) square[i] =
            opaque(load_parts(from + i * stride + at, LANES, dtype));
        transpose(square);
        if (block->reverse) {
            UNROLLED for (size_t i = LANES; i > 0; i--) square[i - 1] = products *= square[i - 1];
        } else {
            UNROLLED for (size_t i = 0; i < LANES; i++) square[i] = products *= square[i];
        }
        transpose(square);
        UNROLLED for (ptrdiff_t i = 0; i < LANES; i++)
            store_parts(out + i * out_stride + at, square[i], LANES, dtype);
    }
    store(so_far, products);
    for (ptrdiff_t i = 0; whole < columns && i < LANES; i++)
        so_far[i] =
            scan_elements(so_far[i], out + i * out_stride, from + i * stride,
                          block->reverse ? (ptrdiff_t)(columns - whole) - 1 : (ptrdiff_t)whole,
                          block->reverse ? -1 : 1, (columns - whole) % LANES, dtype);
}

INLINE void scan_rows(reduce_state state, const scan_block *given, tn_dtype dtype) {
    const scan_block block = *given;
    if (block.columns <= SHORT_ROW) { /* the shortest would spend their time on the loop */
        switch (block.columns) {
        case 2: scan_short_rows(first_parts(state), &block, 2, dtype); break;
        case 3: scan_short_rows(first_parts(state), &block, 3, dtype); break;
        case 4: scan_short_rows(first_parts(state), &block, 4, dtype); break;
        default: scan_short_rows(first_parts(state), &block, block.columns, dtype);
        }
        return;
    }
    const matrix out = block.operands[SCAN_OUT], terms = block.operands[SCAN_TERMS];
    const ptrdiff_t size = (ptrdiff_t)number_bytes(dtype);
    for (ptrdiff_t row = 0; row < (ptrdiff_t)block.rows; row++) {
        char *to = (char *)out.data + row * out.row_stride * size;
        const char *from = (const char *)terms.data + row * terms.row_stride * size;
        lane *so_far = &first_parts(state)[row];
        if ((size_t)row + LANES <= block.rows) {
            scan_transposed_rows(so_far, to, from, &block, dtype);
            row += LANES - 1;
            continue;
        }
        *so_far = block.reverse ? scan_run(*so_far, to, from, block.columns, true, dtype)
                                : scan_run(*so_far, to, from, block.columns, false, dtype);
    }
}

static void f32_rows(reduce_state state, const scan_block *block) {
    scan_rows(state, block, TN_F32);
}
static void f64_rows(reduce_state state, const scan_block *block) {
    scan_rows(state, block, TN_F64);
}

static void product_start(reduce_state state, size_t count) { start_carries(state, count, 1); }
static void recurrence_start(reduce_state state, size_t count) { start_carries(state, count, 0); }

#define SCANNERS(name, dtype, rows)                                                                \
    INLINE carry name##_product(carry so_far, void *out, const void *terms, const void *factors,   \
                                size_t width) {                                                    \
        (void)factors;                                                                             \
        return product_step(so_far, out, terms, width, dtype);                                     \
    }                                                                                              \
    INLINE carry name##_step(carry so_far, void *out, const void *terms, const void *factors,      \
                             size_t width) {                                                       \
        return recurrence_step(so_far, out, terms, factors, width, dtype);                         \
    }                                                                                              \
    static void name##_products(reduce_state state, const scan_block *block) {                     \
        scan_columns(state, block, number_bytes(dtype), carry_of(1), !is_complex(dtype),           \
                     name##_product, NULL);                                                        \
    }                                                                                              \
    static void name##_steps(reduce_state state, const scan_block *block) {                        \
        scan_columns(state, block, number_bytes(dtype), carry_of(0), false, name##_step, NULL);    \
    }                                                                                              \
    static const scanner name##_cumprod = {product_start, rows, name##_products};                  \
    static const scanner name##_recurrence = {recurrence_start, NULL, name##_steps};

SCANNERS(f32, TN_F32, f32_rows)
SCANNERS(f64, TN_F64, f64_rows)
SCANNERS(c64, TN_C64, NULL)
SCANNERS(c128, TN_C128, NULL)

PROVIDE_KERNELS(dtype) {
    scan_slots[TN_F32].cumprod = &f32_cumprod;
    scan_slots[dtype].cumprod = &f64_cumprod;
    scan_slots[TN_C64].cumprod = &c64_cumprod;
    scan_slots[TN_C128].cumprod = &c128_cumprod;
    scan_slots[TN_F32].recurrence = &f32_recurrence;
    scan_slots[dtype].recurrence = &f64_recurrence;
    scan_slots[TN_C64].recurrence = &c64_recurrence;
    scan_slots[TN_C128].recurrence = &c128_recurrence;
}
