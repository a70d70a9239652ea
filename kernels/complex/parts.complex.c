#include "kernels/arithmetic/pairs.h"
#include "kernels/complex/slots.h"
#include "kernels/loops/map_complex.h"
#include "kernels/trigonometric/slots.h"

INLINE vec conjugate(operands in) { return conjugate_pairs(in.x); }
INLINE vec real(complex_operands in) { return in.x.re; }
INLINE vec imag(complex_operands in) { return in.x.im; }

static const char *conjugate_parts(const map_run *run) { return map(run, 1, conjugate); }
static const char *run_conjugate(const map_run *run) { return map_pairs(run, conjugate_parts); }
static const char *run_real(const map_run *run) { return map_complex_to_real(run, 1, real); }
static const char *run_imag(const map_run *run) { return map_complex_to_real(run, 1, imag); }

static const char *run_angle(const map_run *run) {
    enum { TILE = 256 };
    for (size_t at = 0; at < run->count; at += TILE) {
        lane re[TILE], im[TILE];
        const lane *z = (const lane *)run->in[0] + 2 * at;
        const size_t count = smaller(TILE, run->count - at);
        run_real(&(map_run){.out = re, .in = {z}, .count = count});
        run_imag(&(map_run){.out = im, .in = {z}, .count = count});
        trigonometric_slots[LANE_DTYPE].atan2(
            &(map_run){.out = (lane *)run->out + at, .in = {im, re}, .count = count});
    }
    return NULL;
}

INLINE void join_parts(lane *out, const map_inputs *inputs, size_t at, size_t count) {
    operands in = load_operands(inputs, at, 0, count);
    store_complex(out + 2 * at, (cvec){in.x, in.y}, count);
}

static const char *run_from_parts(const map_run *run) {
    vec repeats[2][MAP_UNROLL];
    const map_inputs inputs = open_inputs(run, 2, false, repeats);
    lane *out = run->out;
    const size_t count = run->count;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) join_parts(out, &inputs, i, LANES);
    if (count % LANES) join_parts(out, &inputs, i, count % LANES);
    return NULL;
}

PROVIDE_KERNELS(dtype) {
    complex_slots[dtype].conjugate = run_conjugate;
    complex_slots[dtype].real = run_real;
    complex_slots[dtype].imag = run_imag;
    complex_slots[dtype].angle = run_angle;
    complex_slots[LANE_DTYPE].from_parts = run_from_parts;
}
