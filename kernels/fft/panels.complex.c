/* Copying lines into panels, and their transforms out. An inverse transform is the forward one with
 * real and imaginary parts exchanged on the way in and on the way out. */
#include "kernels/fft/passes.h"

/* Part 0 of a point is the real one. */
INLINE vec *part(point *panel, size_t place, size_t which) { return (vec *)&panel[place] + which; }

INLINE void load_some_columns(point *panel, size_t length, const lane *from, ptrdiff_t stride,
                              size_t count, bool inverse) {
    for (size_t j = 0; j < length; j++) {
        const point z = load_numbers(from + 2 * (ptrdiff_t)j * stride, count);
        *part(panel, j, inverse) = z.re;
        *part(panel, j, !inverse) = z.im;
    }
}

static void load_columns(point *panel, size_t length, const lane *from, ptrdiff_t stride,
                         size_t count, bool inverse) {
    if (count == LANES)
        load_some_columns(panel, length, from, stride, LANES, inverse);
    else
        load_some_columns(panel, length, from, stride, count, inverse);
}

INLINE void store_some_columns(const fft_lines *job, size_t count) {
    const fft_lines own = *job;
    const uint32_t *places = own.passes->places;
    const size_t length = own.passes->length;
    const vec scale = splat((lane)own.scale);
    for (size_t k = 0; k < length; k++) {
        const point z = {*part(own.panel, places[k], own.inverse),
                         *part(own.panel, places[k], !own.inverse)};
        store_numbers((lane *)own.out + 2 * (ptrdiff_t)k * own.out_stride, scaled(z, scale), count);
    }
}

static void store_columns(const fft_lines *job) {
    if (job->count == LANES)
        store_some_columns(job, LANES);
    else
        store_some_columns(job, job->count);
}

/* A square of the rows, transposed, is the parts of LANES / 2 points. These take `parts` of those
 * from point `first` on. Spare lanes repeat the last row, and are not stored. */
INLINE void load_square(const fft_lines *job, size_t first, size_t parts, size_t rows) {
    vec square[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        const ptrdiff_t row = (ptrdiff_t)smaller(i, rows - 1) * job->in_stride;
        square[i] = load_first((const lane *)job->in + 2 * (row + (ptrdiff_t)first), parts, 0);
    }
    transpose(square);
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        if (i < parts) *part(job->panel, first + i / 2, i % 2 ^ job->inverse) = square[i];
    }
}

INLINE void store_square(const fft_lines *job, const uint32_t *places, size_t first, size_t parts,
                         size_t rows) {
    vec square[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        const size_t place = places[first + smaller(i, parts - 1) / 2];
        square[i] = *part(job->panel, place, i % 2 ^ job->inverse) * (lane)job->scale;
    }
    transpose(square);
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        if (i >= rows) continue;
        const ptrdiff_t row = (ptrdiff_t)i * job->out_stride;
        store_first((lane *)job->out + 2 * (row + (ptrdiff_t)first), square[i], parts);
    }
}

static void transform_rows(const fft_lines *given) {
    const fft_lines job = *given; /* a copy, which no store can change */
    const uint32_t *places = job.passes->places;
    const size_t length = job.passes->length;
    const size_t whole = job.count == LANES ? length - length % (LANES / 2) : 0;
    for (size_t j = 0; j < whole; j += LANES / 2) load_square(&job, j, LANES, LANES);
    for (size_t j = whole; j < length; j += LANES / 2)
        load_square(&job, j, smaller(LANES, 2 * (length - j)), job.count);
    transform_panel(job.passes, job.panel);
    for (size_t k = 0; k < whole; k += LANES / 2) store_square(&job, places, k, LANES, LANES);
    for (size_t k = whole; k < length; k += LANES / 2)
        store_square(&job, places, k, smaller(LANES, 2 * (length - k)), job.count);
}

static void lines(const fft_lines *job) {
    if (job->are_rows) {
        transform_rows(job);
        return;
    }
    load_columns(job->panel, job->passes->length, job->in, job->in_stride, job->count,
                 job->inverse);
    transform_panel(job->passes, job->panel);
    store_columns(job);
}

/* Frequencies from `first` on become the lanes of `count` points of the second step. Past the last
 * frequency, lanes repeat it. */
INLINE void twiddle_square(point *to, size_t count, const point *panel, const fft_split *job,
                           const lane *of_panel, size_t first) {
    const uint32_t *places = job->first->places;
    const size_t last = job->first->length - 1;
    vec re[LANES], im[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        const size_t k = smaller(first + NUMBER_IN_LANE(i), last);
        const point of_lane = load_numbers((const lane *)job->lane_twiddles + 2 * k * LANES, LANES);
        const point z = product(panel[places[k]], product(of_lane, splat_entry(of_panel, k)));
        re[i] = z.re;
        im[i] = z.im;
    }
    transpose(re);
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        if (NUMBER_IN_LANE(i) < count) to[NUMBER_IN_LANE(i)].re = re[i];
    }
    transpose(im);
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        if (NUMBER_IN_LANE(i) < count) to[NUMBER_IN_LANE(i)].im = im[i];
    }
}

static void first_step(const fft_split *job, size_t index, void *panel) {
    const size_t height = job->first->length, columns = job->second->length;
    const size_t column = index * LANES, count = smaller(LANES, columns - column);
    load_columns(panel, height, (const lane *)job->in + 2 * column, (ptrdiff_t)columns, count,
                 job->inverse);
    transform_panel(job->first, panel);
    const lane *of_panel = (const lane *)job->panel_twiddles + 2 * index * height;
    for (size_t k = 0; k < height; k += LANES)
        twiddle_square((point *)job->transposed + k / LANES * columns + column, count, panel, job,
                       of_panel, k);
}

static void second_step(const fft_split *job, size_t index) {
    const size_t height = job->first->length;
    point *panel = (point *)job->transposed + index * job->second->length;
    transform_panel(job->second, panel);
    store_columns(&(fft_lines){.passes = job->second,
                               .out = (lane *)job->out + 2 * index * LANES,
                               .count = smaller(LANES, height - index * LANES),
                               .out_stride = (ptrdiff_t)height,
                               .inverse = job->inverse,
                               .scale = job->scale,
                               .panel = panel});
}

PROVIDE_KERNELS(dtype) {
    fft_slots[dtype].lanes = LANES;
    fft_slots[dtype].lines = lines;
    fft_slots[dtype].first_step = first_step;
    fft_slots[dtype].second_step = second_step;
}
