/* The inverse error function, by Newton's method on log erfc, which is concave. */
#include <math.h>

#include "special_functions.h"

Real reference_erfinv(Real x) {
    const Real size = fabsl(x);
    if (!(size < 1)) return size == 1 ? x * INFINITY : NAN;
    Real y = sqrtl(-log1pl(-size * size)) * 0.9L;
    if (size < 1e-10L) return x / M_2_SQRTPIl;
    for (int i = 0; i < 12; i++) {
        const Real slope = M_2_SQRTPIl * expl(-y * y), rest = erfcl(y);
        const Real step =
            size < 0.5 ? (size - erfl(y)) / slope : logl(rest / (1 - size)) * rest / slope;
        y += step;
        if (fabsl(step) < 1e-11L * y) break;
    }
    return copysignl(y, x);
}
