/* The passes along a line that make real transforms, and Bluestein's, out of complex ones. */
#include "kernels/fft/points.h"

#define MIRRORED_LANES(i) (LANES - 1 - (i))

typedef void step_fn(const fft_sweep *run, size_t first, size_t count);

INLINE void each_vector(const fft_sweep *given, size_t end, step_fn *step) {
    const fft_sweep run = *given; /* a copy, which no store can change */
    size_t i = run.first;
    for (; i + LANES <= end; i += LANES) step(&run, i, LANES);
    if (i < end) step(&run, i, end - i);
}

/* Steps through the input's elements, and clears the complex results past them. */
INLINE void each_vector_then_zeros(const fft_sweep *run, step_fn *step) {
    each_vector(run, smaller(run->end, run->length), step);
    const size_t from = run->first > run->length ? run->first : run->length;
    if (from < run->end)
        memset((lane *)run->out + 2 * from, 0, 2 * (run->end - from) * sizeof(lane));
}

INLINE point table_entries(const fft_sweep *run, size_t first, size_t count) {
    const point z = load_numbers((const lane *)run->table + 2 * first, count);
    return (point){z.re, flip_sign(z.im, splat(run->inverse ? -1 : 1))};
}

INLINE void multiply_step(const fft_sweep *run, size_t first, size_t count) {
    const point x = load_numbers((const lane *)run->in + 2 * first, count);
    const point z = product(x, table_entries(run, first, count));
    store_numbers((lane *)run->out + 2 * first, scaled(z, splat((lane)run->scale)), count);
}

INLINE void from_real_step(const fft_sweep *run, size_t first, size_t count) {
    const vec x = load_first((const lane *)run->in + first, count, 0);
    store_numbers((lane *)run->out + 2 * first, (point){SHUFFLE(x, x, NUMBER_IN_LANE), splat(0)},
                  count);
}

INLINE void to_real_step(const fft_sweep *run, size_t first, size_t count) {
    const lane *from = (const lane *)run->in + 2 * first;
    const vec low = load_first(from, smaller(2 * count, LANES), 0);
    const vec high = 2 * count > LANES ? load_first(from + LANES, 2 * count - LANES, 0) : low;
    store_first((lane *)run->out + first, SHUFFLE(low, high, EVEN_LANES), count);
}

INLINE void copy_step(const fft_sweep *run, size_t first, size_t count) {
    memcpy((lane *)run->out + 2 * first, (const lane *)run->in + 2 * first,
           2 * count * sizeof(lane));
}

static void multiply(const fft_sweep *run) { each_vector_then_zeros(run, multiply_step); }
static void from_real(const fft_sweep *run) { each_vector(run, run->end, from_real_step); }
static void to_real(const fft_sweep *run) { each_vector(run, run->end, to_real_step); }

static void one_sided(const fft_sweep *run) {
    each_vector_then_zeros(run, copy_step);
    if (run->first) return;
    lane *out = run->out;
    out[0] *= (lane)run->scale;
    out[1] = 0;
}

/* LANES numbers in reverse order, or one. */
INLINE point mirrored(point z, size_t count) {
    if (count == 1) return z;
    return (point){SHUFFLE(z.re, z.re, MIRRORED_LANES), SHUFFLE(z.im, z.im, MIRRORED_LANES)};
}

INLINE void untangle_step(const fft_sweep *run, size_t first, size_t count) {
    const size_t front = 2 * (first + 1), back = 2 * (run->length - first - count);
    const twins given = {load_numbers((const lane *)run->in + front, count),
                         mirrored(load_numbers((const lane *)run->in + back, count), count)};
    const twins z = untangled(given, table_entries(run, first, count));
    const vec scale = splat((lane)run->scale);
    store_numbers((lane *)run->out + front, scaled(z.front, scale), count);
    store_numbers((lane *)run->out + back, mirrored(scaled(z.back, scale), count), count);
}

/* The frequencies 0 and h are real, and share Z[0]. */
static void untangle_ends(const fft_sweep *run) {
    const lane *in = run->in;
    lane *out = run->out;
    const lane scale = (lane)(run->inverse ? run->scale : 2 * run->scale);
    const lane a = in[0] * scale, b = in[run->inverse ? 2 * run->length : 1] * scale;
    out[0] = a + b;
    out[run->inverse ? 1 : 2 * run->length] = a - b;
    if (!run->inverse) out[1] = out[2 * run->length + 1] = 0;
}

static void untangle(const fft_sweep *given) {
    const fft_sweep run = *given;
    if (run.first == 0) untangle_ends(&run);
    if (run.end - run.first < LANES) {
        for (size_t i = run.first; i < run.end; i++) untangle_step(&run, i, 1);
        return;
    }
    for (size_t i = run.first; i < run.end; i += LANES)
        untangle_step(&run, smaller(i, run.end - LANES), LANES);
}

PROVIDE_KERNELS(dtype) {
    fft_slots[dtype].multiply = multiply;
    fft_slots[dtype].from_real = from_real;
    fft_slots[dtype].to_real = to_real;
    fft_slots[dtype].one_sided = one_sided;
    fft_slots[dtype].untangle = untangle;
}
