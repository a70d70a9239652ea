/* Along one axis, which sources each target of a pooling gathers. Going forward, a window gathers
 * its pixels. Going backward, a pixel gathers the windows that cover it. */
#ifndef KERNELS_POOLING_REACH_H
#define KERNELS_POOLING_REACH_H

#include "kernels/pooling/slots.h"
#include "kernels/simd/vector.h"

typedef struct {
    const window_axis *axis;
    bool backward, exclude_padding;
    int64_t targets;
    int64_t target_step, source_step; /* between targets that differ only in their place */
    int64_t tap_step, number_step;    /* between one target's sources, and their taps' numbers */
} gathering;

typedef struct {
    int64_t target, alike;  /* so many from this one on differ only in their place */
    int64_t first, sources; /* of this one */
    int64_t number;         /* of the first source's tap in its window */
    int64_t counted;        /* in an average */
} reach;

INLINE int64_t fewest(int64_t a, int64_t b) { return a < b ? a : b; }

INLINE int64_t steps_to_pass(int64_t distance, int64_t step) {
    return distance <= 0 ? 0 : step == 1 ? distance : (distance + step - 1) / step;
}

static gathering gathering_along(const window_axis *axis, bool backward, bool exclude_padding) {
    if (!backward)
        return (gathering){axis, false,        exclude_padding, axis->count,
                           1,    axis->stride, axis->dilation,  1};
    int64_t common = axis->stride;
    for (int64_t other = axis->dilation, rest; other; common = other, other = rest)
        rest = common % other;
    return (gathering){axis,
                       true,
                       false,
                       axis->size,
                       axis->stride,
                       1,
                       axis->dilation / common,
                       -axis->stride / common};
}

INLINE reach pixels_of(const gathering *g, int64_t window) {
    const window_axis *axis = g->axis;
    const int64_t start = window * axis->stride - axis->padding;
    const int64_t slack = axis->size - 1 - start - (axis->taps - 1) * axis->dilation;
    if (start >= 0 && slack >= 0)
        return (reach){window,    steps_to_pass(slack + 1, axis->stride), start, axis->taps, 0,
                       axis->taps};
    const int64_t before = steps_to_pass(-start, axis->dilation);
    const int64_t taps =
        fewest(steps_to_pass(axis->size - start, axis->dilation), axis->taps) - before;
    const int64_t padded = fewest(axis->taps, axis->size + axis->padding - start);
    return (reach){window, 1,      start + before * axis->dilation,
                   taps,   before, g->exclude_padding ? taps : padded};
}

/* The last window that could cover a pixel does so with the lowest tap. */
INLINE reach windows_over(const gathering *g, int64_t pixel) {
    const window_axis *axis = g->axis;
    const int64_t place = pixel + axis->padding, apart = -g->number_step;
    int64_t tap = axis->dilation == 1 ? place % axis->stride : 0;
    while (axis->dilation > 1 && tap < axis->taps && (place - tap * axis->dilation) % axis->stride)
        tap++;
    const int64_t later = steps_to_pass(axis->size - pixel, axis->stride);
    if (tap >= axis->taps) return (reach){pixel, later, 0, 0, 0, 1};
    const int64_t last = (place - tap * axis->dilation) / axis->stride;
    const int64_t possible = steps_to_pass(axis->taps - tap, apart);
    const int64_t beyond = steps_to_pass(last - axis->count + 1, g->tap_step);
    const int64_t until = fewest(possible, steps_to_pass(last + 1, g->tap_step));
    if (until <= beyond) return (reach){pixel, 1, 0, 0, 0, 1};
    return (reach){pixel,
                   until - beyond == possible ? fewest(later, axis->count - last) : 1,
                   last - (until - 1) * g->tap_step,
                   until - beyond,
                   tap + (until - 1) * apart,
                   1};
}

static reach reach_of(const gathering *g, int64_t target) {
    return g->backward ? windows_over(g, target) : pixels_of(g, target);
}

/* The runs of alike targets in a row. Nearly always they all fit, and serve every row. */
typedef struct {
    gathering across;
    reach runs[16];
    size_t count;
    int64_t phase, next; /* where the list stopped */
    bool is_whole;
} run_list;

INLINE bool has_more_runs(const run_list *list) {
    return list->phase < fewest(list->across.target_step, list->across.targets);
}

static void list_runs(run_list *list, bool from_the_start) {
    const gathering *g = &list->across;
    if (from_the_start) list->phase = list->next = 0;
    for (list->count = 0; list->count < COUNT_OF(list->runs) && has_more_runs(list);) {
        const reach run = list->runs[list->count++] = reach_of(g, list->next);
        list->next += run.alike * g->target_step;
        if (list->next >= g->targets) list->next = ++list->phase;
    }
    list->is_whole = from_the_start && !has_more_runs(list);
}

#endif
