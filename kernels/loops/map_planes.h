/* The loop of complex functions that are built from real kernels. The parts are laid in planes, a
 * tile at a time. A result that is not finite is taken again from a scalar function in f64. */
#ifndef KERNELS_LOOPS_MAP_PLANES_H
#define KERNELS_LOOPS_MAP_PLANES_H

#include "kernels/loops/map_complex.h"

enum { PLANE = 256 };

typedef struct {
    lane re[PLANE], im[PLANE];
} planes;

/* `count` is whole vectors. */
typedef void planes_fn(planes *out, const planes *in, size_t count);

INLINE void run_on_plane(map_kernel *kernel, lane *out, const lane *in, size_t count) {
    kernel(&(map_run){.out = out, .in = {in}, .count = count});
}

static __attribute__((noinline)) const char *map_planes(const map_run *run, planes_fn *function,
                                                        double complex (*careful)(double complex)) {
    for (size_t at = 0; at < run->count; at += PLANE) {
        const size_t count = smaller(PLANE, run->count - at);
        _Alignas(VECTOR_BYTES) planes in, out;
        for (size_t i = 0; i < count; i += LANES) {
            const cvec z =
                load_complex((const lane *)run->in[0] + 2 * (at + i), smaller(LANES, count - i));
            store(in.re + i, z.re);
            store(in.im + i, z.im);
        }
        function(&out, &in, (count + LANES - 1) / LANES * LANES);
        for (size_t i = 0; i < count; i += LANES) {
            const mask rare = ~(is_finite(load(out.re + i)) & is_finite(load(out.im + i)));
            for (size_t j = i; RARELY(any(rare)) && j < i + LANES; j++) {
                if (!rare[j - i]) continue;
                const double complex w = careful(complex_number(in.re[j], in.im[j]));
                out.re[j] = (lane)creal(w);
                out.im[j] = (lane)cimag(w);
            }
            store_complex((lane *)run->out + 2 * (at + i),
                          (cvec){load(out.re + i), load(out.im + i)}, smaller(LANES, count - i));
        }
    }
    return NULL;
}

#endif
