/* A group of LANES small matrices, one to a lane. It is an array of vectors laid out as one matrix
 * is, so scalar algorithms run on it unchanged, with selects in place of branches. */
#ifndef KERNELS_LINALG_LANES_H
#define KERNELS_LINALG_LANES_H

#include "kernels/linalg/element.h"
#include "kernels/simd/transpose.h"

/* The same element of every matrix. For real dtypes `im` takes no part. */
typedef struct {
    vec re, im;
} entry;

INLINE entry get(const vec *group, size_t index) {
    return (entry){group[index * PARTS], PARTS == 2 ? group[index * PARTS + 1] : splat(0)};
}

INLINE void set(vec *group, size_t index, entry x) {
    group[index * PARTS] = x.re;
    if (PARTS == 2) group[index * PARTS + 1] = x.im;
}

INLINE entry real_entry(vec x) { return (entry){x, splat(0)}; }
INLINE entry conjugate_entry(entry x) { return (entry){x.re, -x.im}; }
INLINE vec entry_size(entry x) { return PARTS == 2 ? vabs(x.re) + vabs(x.im) : vabs(x.re); }

INLINE entry choose_entry(mask m, entry x, entry y) {
    return (entry){choose(m, x.re, y.re), choose(m, x.im, y.im)};
}

INLINE entry entry_product(entry x, entry y) {
    if (PARTS == 1) return real_entry(x.re * y.re);
    return (entry){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

/* sum - x y */
INLINE entry minus_product(entry sum, entry x, entry y) {
    if (PARTS == 1) return real_entry(vfma(-x.re, y.re, sum.re));
    return (entry){vfma(x.im, y.im, vfma(-x.re, y.re, sum.re)),
                   vfma(-x.im, y.re, vfma(-x.re, y.im, sum.im))};
}

/* As `divisor` of element.h. */
typedef struct {
    entry factor;
    vec real;
} entry_divisor;

INLINE entry_divisor entry_divisor_of(entry d) {
    if (PARTS == 1) return (entry_divisor){d, d.re};
    const vec scale = normalizing_factor(greater(vabs(d.re), vabs(d.im))) / 4;
    const entry factor = {d.re * scale, -d.im * scale};
    return (entry_divisor){factor, entry_product(d, factor).re};
}

INLINE entry entry_quotient(entry x, entry_divisor d) {
    if (PARTS == 1) return real_entry(x.re / d.real);
    const entry scaled = entry_product(x, d.factor);
    return (entry){scaled.re / d.real, scaled.im / d.real};
}

INLINE mask is_finite_entry(entry x) {
    return PARTS == 2 ? is_finite(x.re) & is_finite(x.im) : is_finite(x.re);
}

/* Matrices of `size` lanes each, of which `left` remain in the batch. Whole vectors are moved where
 * they stay inside it, in an order that lets each matrix overwrite what the one before spilled. */
INLINE bool has_room(size_t size, size_t left) { return left * size >= (LANES - 1) * size + LANES; }

/* Spare lanes repeat the first matrix. The group has room for LANES vectors at least. */
INLINE void load_group(vec *group, const lane *from, size_t size, size_t left) {
    const size_t width = smaller(size, LANES);
    const bool is_whole = left >= LANES && has_room(size, left);
    for (size_t done = 0; done < size; done += LANES) {
        const size_t at = smaller(done, size - width);
        vec square[LANES];
        if (is_whole) {
            UNROLLED for (size_t i = 0; i < LANES; i++) square[i] = load(from + i * size + at);
        } else {
            for (size_t i = 0; i < LANES; i++)
                group[at + i] = load_first(from + (i < left ? i : 0) * size + at, width, 0);
            UNROLLED for (size_t i = 0; i < LANES; i++) square[i] = group[at + i];
        }
        transpose(square);
        UNROLLED for (size_t i = 0; i < LANES; i++) group[at + i] = square[i];
    }
}

INLINE void store_group(lane *to, const vec *group, size_t size, size_t left) {
    const size_t width = smaller(size, LANES);
    const bool is_whole = left >= LANES && has_room(size, left);
    for (size_t done = 0; done < size; done += LANES) {
        const size_t at = smaller(done, size - width);
        vec square[LANES];
        UNROLLED for (size_t i = 0; i < LANES; i++) square[i] = group[at + (i < width ? i : 0)];
        transpose(square);
        if (is_whole) {
            UNROLLED for (size_t i = 0; i < LANES; i++) store(to + i * size + at, square[i]);
        } else {
            vec rows[LANES];
            UNROLLED for (size_t i = 0; i < LANES; i++) rows[i] = square[i];
            for (size_t i = 0; i < smaller(left, LANES); i++)
                store_first(to + i * size + at, rows[i], width);
        }
    }
}

#endif
