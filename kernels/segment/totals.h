/* The kernels of a segment reducer that work on running totals. Their loops widen, so they are left
 * to the vectorizer. The including file defines the types `element` and `total` first, and the
 * functions declared here anywhere. With HAS_OWN_ROW_LOOP, `absorb_row` is one of those. */
#ifndef KERNELS_SEGMENT_TOTALS_H
#define KERNELS_SEGMENT_TOTALS_H

#include "kernels/segment/slots.h"
#include "kernels/simd/vector.h"

_Static_assert(sizeof(total) <= SEGMENT_TOTAL_BYTES, "callers reserve no more for a total");

INLINE total empty_total(void);
INLINE total absorbed(total t, element x);
INLINE total merged(total t, total later);
INLINE element finished(total t, int64_t length, f64 divisor);

INLINE const element *row_at(const segment_rows *rows, size_t position) {
    const ptrdiff_t row = rows->picks ? rows->picks[position] : (ptrdiff_t)position;
    return (const element *)rows->data + row * rows->stride;
}

INLINE f64 divisor_of(segment_scaling scaling, int64_t length) {
    if (scaling == SEGMENT_UNSCALED) return 1;
    return scaling == SEGMENT_BY_LENGTH ? (f64)length : sqrt((f64)length);
}

#ifdef HAS_OWN_ROW_LOOP
static void absorb_row(total *totals, const element *row, size_t width);
#else
static __attribute__((noinline)) void absorb_row(total *restrict totals,
                                                 const element *restrict row, size_t width) {
    for (size_t i = 0; i < width; i++) totals[i] = absorbed(totals[i], row[i]);
}
#endif

static __attribute__((noinline)) void fill_empty(element *to, const element *empty, size_t width) {
    if (!empty) return;
    const element value = *empty;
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
        const element *row = row_at(&rows, i);
        total *to = totals + (size_t)id * rows.width;
        if (lengths) lengths[id]++;
        for (size_t j = 0; j < rows.width && j < SCATTERED_WIDTH; j++)
            to[j] = absorbed(to[j], row[j]);
    }
}

/* Single elements are worth a loop without the others' branches. */
static void scatter(void *totals, int64_t *lengths, const segment_rows *rows, const int64_t *ids,
                    size_t count) {
    if (rows->width == 1 && !rows->picks)
        scatter_rows(totals, lengths, (segment_rows){rows->data, rows->stride, 1, NULL, count}, ids,
                     count);
    else
        scatter_rows(totals, lengths, *rows, ids, count);
}

static void merge(void *totals, const void *later, size_t count) {
    total *restrict to = totals;
    const total *restrict from = later;
    for (size_t i = 0; i < count; i++) to[i] = merged(to[i], from[i]);
}

static void finish(const segment_results *results, void *totals, const int64_t *lengths,
                   size_t segments, size_t width) {
    const segment_results local = *results;
    for (size_t s = 0; s < segments; s++) {
        element *restrict to = (element *)local.data + (ptrdiff_t)s * local.stride;
        total *restrict from = (total *)totals + s * width;
        const int64_t length = lengths ? lengths[s] : 1;
        const f64 divisor = divisor_of(local.scaling, length);
        if (length == 0) {
            fill_empty(to, local.empty, width);
            continue;
        }
        if (!local.empty) absorb_row(from, to, width);
        for (size_t i = 0; i < width; i++) to[i] = finished(from[i], length, divisor);
    }
}

#endif
