/* The kernels of a segment reducer that keep running totals. A total may be wider than an element,
 * so these loops are left to the vectorizer. The including file defines the types `element` and
 * `total` first, and the functions declared here anywhere. With HAS_OWN_ROW_LOOP, `absorb_row` is
 * one of those. With HAS_KEYS, totals are keys. */
#ifndef KERNELS_SEGMENT_TOTALS_H
#define KERNELS_SEGMENT_TOTALS_H

#include "kernels/segment/slots.h"
#include "kernels/simd/vector.h"

_Static_assert(sizeof(total) <= TOTAL_GROWTH * sizeof(element),
               "callers reserve no more for a total");

INLINE total empty_total(void);
INLINE total absorbed(total t, element x);
INLINE total merged(total t, total later);
INLINE element finished(total t, int64_t length, f64 divisor);

/* Turns an element into a key, and back. */
INLINE element flipped_element(element x, uint64_t flip) {
#ifdef HAS_KEYS
    unsigned_lane bits;
    memcpy(&bits, &x, sizeof bits);
    bits ^= (unsigned_lane)flip;
    memcpy(&x, &bits, sizeof bits);
#endif
    (void)flip;
    return x;
}

INLINE const element *row_at(const segment_rows *rows, size_t i) {
    const ptrdiff_t row = rows->picks ? rows->picks[i] : (ptrdiff_t)i;
    return (const element *)rows->data + row * rows->stride;
}

INLINE segment_results results_from(const segment_results *results, size_t segment) {
    const ptrdiff_t offset = (ptrdiff_t)segment * results->stride;
    segment_results rest = *results;
    rest.data = (element *)rest.data + offset;
    if (rest.initial) rest.initial = (const element *)rest.initial + offset;
    return rest;
}

#ifdef HAS_OWN_ROW_LOOP
static void absorb_row(total *totals, const element *row, size_t width, uint64_t flip);
#else
static __attribute__((noinline)) void
absorb_row(total *restrict totals, const element *restrict row, size_t width, uint64_t flip) {
    for (size_t i = 0; i < width; i++)
        totals[i] = absorbed(totals[i], flipped_element(row[i], flip));
}
#endif

static __attribute__((noinline)) void fill_row(element *to, element value, size_t width) {
    for (size_t i = 0; i < width; i++) to[i] = value;
}

static void start(void *totals, size_t count) {
    for (size_t i = 0; i < count; i++) ((total *)totals)[i] = empty_total();
}

INLINE void scatter_rows(total *totals, int64_t *lengths, segment_rows rows, const int64_t *ids,
                         size_t count) {
    for (size_t i = 0; i < count; i++) {
        const int64_t id = ids[i];
        if (RARELY(id < 0)) continue;
        if (rows.picks)
            __builtin_prefetch(row_at(&rows, smaller(i + rows.prefetch_distance, count - 1)));
        const element *row = row_at(&rows, i);
        total *to = totals + (size_t)id * rows.width;
        if (lengths) lengths[id]++;
        for (size_t j = 0; j < rows.width && j < SCATTERED_WIDTH; j++)
            to[j] = absorbed(to[j], flipped_element(row[j], rows.flip));
    }
}

/* Single elements are worth a loop without the others' branches. */
static void scatter(void *totals, int64_t *lengths, const segment_rows *rows, const int64_t *ids,
                    size_t count) {
    if (rows->width == 1 && !rows->picks)
        scatter_rows(totals, lengths,
                     (segment_rows){rows->data, rows->stride, 1, NULL, 0, 0, rows->flip}, ids,
                     count);
    else
        scatter_rows(totals, lengths, *rows, ids, count);
}

static void merge(void *totals, const void *later, size_t count) {
    total *restrict to = totals;
    const total *restrict from = later;
    for (size_t i = 0; i < count; i++) to[i] = merged(to[i], from[i]);
}

INLINE void report_overflow(const segment_results *results) {
    __atomic_store_n(results->overflowed, true, __ATOMIC_RELAXED);
}

static void finish(const segment_results *results, void *totals, const int64_t *lengths,
                   size_t segments, size_t width) {
    for (size_t s = 0; s < segments; s++) {
        const segment_results row = results_from(results, s);
        element *to = row.data;
        total *restrict from = (total *)totals + s * width;
        const int64_t length = lengths ? lengths[s] : 1;
        if (length == 0) {
            if (!row.initial) fill_row(to, *(const element *)row.empty, width);
            if (row.initial && row.initial != to) memcpy(to, row.initial, width * sizeof *to);
            continue;
        }
        const f64 divisor = row.scaling == SEGMENT_UNSCALED    ? 1
                            : row.scaling == SEGMENT_BY_LENGTH ? (f64)length
                                                               : sqrt((f64)length);
#ifdef KEEPS_FINITE_RESULTS
        for (size_t i = 0; i < width; i++)
            if (!isfinite(to[i])) to[i] = finished(from[i], length, divisor);
#else
        if (row.initial) absorb_row(from, row.initial, width, row.flip);
        for (size_t i = 0; i < width; i++)
            to[i] = flipped_element(finished(from[i], length, divisor), row.flip);
#endif
        for (size_t i = 0; LANE_IS_FLOAT && row.scaling != SEGMENT_UNSCALED && i < width; i++)
            if (!isfinite((f64)((const lane *)to)[i])) report_overflow(results);
    }
}

#endif
