#include "runtime/engines/resampling.h"

#include <string.h>

#include "runtime/base/dims.h"
#include "runtime/base/memory.h"

enum { MOST_TAPS = 4 };

/* The pixels that one result reads, in rising order. No weight is 0. */
typedef struct {
    int count;
    int64_t sources[MOST_TAPS];
    double weights[MOST_TAPS];
} taps;

/* Keys's cubic at the distance d, from 0 to 1, and at 1 + d. They take 1 - d as `rest`, since
 * working it out would cost a small weight its precision. */
static const double keys_a = -0.75;
static double inner_cubic(double d, double rest) { return rest * (1 + d - (keys_a + 2) * d * d); }
static double outer_cubic(double d, double rest) { return keys_a * d * rest * rest; }

/* Taps beyond an edge fall on its pixel. */
static void add_tap(taps *t, int64_t size, int64_t source, double weight) {
    if (weight == 0) return;
    source = least(most(source, 0), size - 1);
    if (!t->count || t->sources[t->count - 1] != source) t->sources[t->count++] = source;
    t->weights[t->count - 1] += weight;
}

/* Counted from the edge, the centre of result i lies at (2 i + 1) size / (2 count). Integers keep
 * that exact. */
static taps taps_of(int64_t size, int64_t count, tn_resize_mode mode, int64_t index) {
    const int64_t centre = (2 * index + 1) * size, pixel = 2 * count;
    if (mode == TN_RESIZE_NEAREST) return (taps){1, {centre / pixel}, {1}};
    const int64_t before = (centre + count) / pixel - 1;
    const int64_t remainder = (centre + count) % pixel;
    const double past = (double)remainder / (double)pixel;
    const double rest = (double)(pixel - remainder) / (double)pixel;
    taps t = {0};
    if (mode == TN_RESIZE_LINEAR) {
        add_tap(&t, size, before, rest);
        add_tap(&t, size, before + 1, past);
    } else {
        add_tap(&t, size, before - 1, outer_cubic(past, rest));
        add_tap(&t, size, before, inner_cubic(past, rest));
        add_tap(&t, size, before + 1, inner_cubic(rest, past));
        add_tap(&t, size, before + 2, outer_cubic(rest, past));
    }
    if (t.count == 1) t.weights[0] = 1;
    return t;
}

/* Visits the matrix's entries. Entry by entry, starts[row + shift] goes up by one; with `fills`,
 * that is where the entry goes. */
static void visit_entries(resampling *r, resized_axis axis, int64_t shift, bool fills) {
    const int64_t size = axis.is_transposed ? axis.count : axis.size;
    const int64_t count = axis.is_transposed ? axis.size : axis.count;
    for (int64_t index = 0; index < count; index++) {
        const taps t = taps_of(size, count, axis.mode, index);
        for (int i = 0; i < t.count; i++) {
            const int64_t place = r->starts[(axis.is_transposed ? t.sources[i] : index) + shift]++;
            if (!fills) continue;
            r->sources[place] = (int32_t)(axis.is_transposed ? index : t.sources[i]);
            if (axis.dtype == TN_F32)
                ((float *)r->weights)[place] = (float)t.weights[i];
            else
                ((double *)r->weights)[place] = t.weights[i];
        }
    }
}

/* A counting sort by row. Filling moves each row's start to its end, so the starts are first
 * written one place late. */
resampling plan_resampling(thread_state *thread, resized_axis axis, const char *function) {
    const size_t rows = (size_t)axis.count + 2;
    const size_t each = axis.mode == TN_RESIZE_CUBIC ? 4 : axis.mode == TN_RESIZE_LINEAR ? 2 : 1;
    const size_t entries = (size_t)(axis.is_transposed ? axis.size : axis.count) * each;
    const size_t bytes = rows * sizeof(int64_t) + entries * (sizeof(double) + sizeof(int32_t));
    resampling r = {.count = axis.count, .starts = memory_allocate(thread, bytes, function)};
    if (!r.starts) return r;
    r.only_picks = axis.mode == TN_RESIZE_NEAREST && !axis.is_transposed;
    r.weights = r.starts + rows;
    r.sources = (int32_t *)((double *)r.weights + entries);
    memset(r.starts, 0, rows * sizeof(int64_t));
    visit_entries(&r, axis, 2, false);
    for (size_t row = 2; row < rows; row++) r.starts[row] += r.starts[row - 1];
    visit_entries(&r, axis, 1, true);
    return r;
}
