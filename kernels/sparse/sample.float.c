/* Dot products of picked rows. */
#include "kernels/simd/vector.h"
#include "kernels/sparse/slots.h"

enum { CHAINS = 4, STEP = CHAINS * LANES };

/* Lane by lane sums of a[i] b[i], or of a[i] b[i ^ 1] if `crossed`. */
INLINE vec sum_products(const lane *a, const lane *b, size_t width, bool crossed) {
    vec sums[CHAINS] = {{0}};
    size_t i = 0;
    for (; i + STEP <= width; i += STEP) {
        UNROLLED for (size_t j = 0; j < CHAINS; j++) {
            const vec y = load(b + i + j * LANES);
            sums[j] = vfma(load(a + i + j * LANES), crossed ? swap_lanes(y, 1) : y, sums[j]);
        }
    }
    for (; i < width; i += LANES) {
        const size_t lanes = smaller(LANES, width - i);
        const vec y = load_first(b + i, lanes, 0);
        sums[0] = vfma(load_first(a + i, lanes, 0), crossed ? swap_lanes(y, 1) : y, sums[0]);
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void sample(const product_samples *samples, int64_t first, int64_t last) {
    const product_samples s = *samples;
    const mask real_parts = (mask)((lane_indices() & 1) == 0);
    lane *out = s.out;
    for (int64_t e = first; e < last; e++) {
        const lane *a = (const lane *)s.a + (size_t)s.rows[e * s.index_stride] * s.width;
        const lane *b = (const lane *)s.b + (size_t)s.columns[e * s.index_stride] * s.width;
        const vec straight = sum_products(a, b, s.width, false);
        if (s.is_complex) {
            out[2 * e] = sum_lanes(choose(real_parts, straight, -straight));
            out[2 * e + 1] = sum_lanes(sum_products(a, b, s.width, true));
        } else {
            out[e] = sum_lanes(straight);
        }
    }
}

PROVIDE_KERNELS(dtype) { sparse_slots[dtype].sample = sample; }
