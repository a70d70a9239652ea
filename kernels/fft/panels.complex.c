/* Copying lines into panels, and their transforms out. An inverse transform is the forward one with
 * real and imaginary parts exchanged on the way in and on the way out. */
#include "kernels/fft/passes.h"

/* Part 0 of a point is the real one. */
INLINE vec *part(point *panel, size_t place, size_t which) { return (vec *)&panel[place] + which; }

INLINE point exchanged_if(point z, bool inverse) { return inverse ? (point){z.im, z.re} : z; }

INLINE void load_some_columns(point *panel, size_t length, const lane *from, ptrdiff_t stride,
                              size_t count, bool inverse) {
    for (size_t j = 0; j < length; j++) {
        const point z = load_numbers(from + (ptrdiff_t)j * stride, count);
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
        store_numbers((lane *)own.out + (ptrdiff_t)k * own.out_stride, scaled(z, scale), count);
    }
}

static void store_columns(const fft_lines *job) {
    if (job->count == LANES)
        store_some_columns(job, LANES);
    else
        store_some_columns(job, job->count);
}

/* A square of the rows, transposed, is LANES parts of points: `width` of each, which is 1 for
 * reals. These move `parts` of them from part `first` on. Spare lanes repeat the last row, and are
 * not stored. */
INLINE void load_square(const fft_lines *job, size_t width, size_t first, size_t parts,
                        size_t rows) {
    vec square[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        const ptrdiff_t row = (ptrdiff_t)smaller(i, rows - 1) * job->in_stride;
        square[i] = load_first((const lane *)job->in + row + first, parts, 0);
    }
    transpose(square);
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        if (i >= parts) continue;
        *part(job->panel, first / width + i / width, i % width ^ job->inverse) = square[i];
        if (width == 1) *part(job->panel, first + i, !job->inverse) = splat(0);
    }
}

INLINE void store_square(const fft_lines *job, const uint32_t *places, size_t width, size_t first,
                         size_t parts, size_t rows) {
    vec square[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        const size_t place = places[first / width + smaller(i, parts - 1) / width];
        square[i] = *part(job->panel, place, i % width ^ job->inverse) * (lane)job->scale;
    }
    transpose(square);
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        if (i >= rows) continue;
        store_first((lane *)job->out + (ptrdiff_t)i * job->out_stride + first, square[i], parts);
    }
}

/* The last square of a row overlaps the one before, where there is one. */
INLINE void move_rows(const fft_lines *given, size_t points, size_t width, bool is_store) {
    const fft_lines job = *given; /* a copy, which no store can change */
    const uint32_t *places = job.passes->places;
    const size_t parts = points * width;
    const bool is_whole = job.count == LANES && parts >= LANES;
    for (size_t j = 0; is_whole && j < parts; j += LANES) {
        if (is_store)
            store_square(&job, places, width, smaller(j, parts - LANES), LANES, LANES);
        else
            load_square(&job, width, smaller(j, parts - LANES), LANES, LANES);
    }
    for (size_t j = 0; !is_whole && j < parts; j += LANES) {
        if (is_store)
            store_square(&job, places, width, j, smaller(LANES, parts - j), job.count);
        else
            load_square(&job, width, j, smaller(LANES, parts - j), job.count);
    }
}

static void load_rows(const fft_lines *job, size_t points) { move_rows(job, points, 2, false); }
static void store_rows(const fft_lines *job, size_t points) { move_rows(job, points, 2, true); }

/* A spectrum lies in its natural order on the way in, and in the passes' places on the way out. */
INLINE void untangle_panel(const fft_lines *job, bool inverse) {
    const uint32_t *places = job->passes->places;
    const lane *table = job->untangling;
    const size_t half = job->passes->length;
    point *panel = job->panel;
    const vec a = *part(panel, 0, inverse), b = *part(panel, inverse ? half : 0, 1);
    panel[0] = inverse ? (point){a - b, a + b} : (point){2 * (a + b), splat(0)};
    panel[half] = (point){2 * (a - b), splat(0)};
    for (size_t k = 1; k <= half / 2; k++) {
        point *front = &panel[inverse ? k : places[k]];
        point *back = &panel[inverse ? half - k : places[half - k]];
        const point root = splat_entry(table, k - 1);
        const twins z =
            untangled((twins){exchanged_if(*front, inverse), exchanged_if(*back, inverse)},
                      inverse ? (point){root.re, -root.im} : root);
        *front = exchanged_if(z.front, inverse);
        *back = exchanged_if(z.back, inverse);
    }
}

static void even_real_rows(const fft_lines *job) {
    const size_t half = job->passes->length;
    load_rows(job, half + job->inverse);
    if (job->inverse) untangle_panel(job, true);
    transform_panel(job->passes, job->panel);
    if (!job->inverse) untangle_panel(job, false);
    store_rows(job, half + !job->inverse);
}

static void odd_real_rows(const fft_lines *job) {
    const size_t length = job->passes->length;
    point *panel = job->panel;
    if (!job->inverse) {
        move_rows(job, length, 1, false);
        transform_panel(job->passes, panel);
        store_rows(job, length / 2 + 1);
        return;
    }
    /* The parts are exchanged, so `re` holds the imaginary ones. */
    load_rows(job, length / 2 + 1);
    panel[0].re = splat(0);
    for (size_t k = 1; k <= length / 2; k++) panel[length - k] = (point){-panel[k].re, panel[k].im};
    transform_panel(job->passes, panel);
    move_rows(job, length, 1, true);
}

static void complex_rows(const fft_lines *job) {
    load_rows(job, job->passes->length);
    transform_panel(job->passes, job->panel);
    store_rows(job, job->passes->length);
}

static void complex_columns(const fft_lines *job) {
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
    load_columns(panel, height, (const lane *)job->in + 2 * column, 2 * (ptrdiff_t)columns, count,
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
                               .out_stride = 2 * (ptrdiff_t)height,
                               .inverse = job->inverse,
                               .scale = job->scale,
                               .panel = panel});
}

PROVIDE_KERNELS(dtype) {
    fft_slots[dtype].lanes = LANES;
    fft_slots[dtype].complex_rows = complex_rows;
    fft_slots[dtype].complex_columns = complex_columns;
    fft_slots[dtype].even_real_rows = even_real_rows;
    fft_slots[dtype].odd_real_rows = odd_real_rows;
    fft_slots[dtype].first_step = first_step;
    fft_slots[dtype].second_step = second_step;
}
