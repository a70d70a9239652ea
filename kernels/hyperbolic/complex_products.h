/* sinh, cosh and tanh of a + i b, from the real functions of a and of b. With the parts exchanged,
 * they give sin, cos and tan too. Results may not overlap the operands. */
#ifndef KERNELS_HYPERBOLIC_COMPLEX_PRODUCTS_H
#define KERNELS_HYPERBOLIC_COMPLEX_PRODUCTS_H

#include "kernels/hyperbolic/slots.h"
#include "kernels/loops/map_planes.h"
#include "kernels/trigonometric/slots.h"

typedef struct {
    vec sinh, cosh, sin, cos;
} factors;

INLINE void combine_factors(planes *out, const lane *a, const lane *b, size_t count,
                            cvec (*combine)(factors)) {
    _Alignas(VECTOR_BYTES) planes circular;
    run_on_plane(hyperbolic_slots[LANE_DTYPE].sinh, out->re, a, count);
    run_on_plane(hyperbolic_slots[LANE_DTYPE].cosh, out->im, a, count);
    run_on_plane(trigonometric_slots[LANE_DTYPE].sin, circular.re, b, count);
    run_on_plane(trigonometric_slots[LANE_DTYPE].cos, circular.im, b, count);
    for (size_t i = 0; i < count; i += LANES) {
        const cvec z = combine((factors){load(out->re + i), load(out->im + i),
                                         load(circular.re + i), load(circular.im + i)});
        store(out->re + i, z.re);
        store(out->im + i, z.im);
    }
}

INLINE cvec sinh_of(factors f) { return (cvec){f.sinh * f.cos, f.cosh * f.sin}; }
INLINE cvec cosh_of(factors f) { return (cvec){f.cosh * f.cos, f.sinh * f.sin}; }

/* The divisor is |cosh|^2, as a sum that cannot cancel. */
INLINE cvec tanh_of(factors f) {
    const vec divisor = vfma(f.sinh, f.sinh, f.cos * f.cos);
    return (cvec){f.sinh * f.cosh / divisor, f.sin * f.cos / divisor};
}

#endif
