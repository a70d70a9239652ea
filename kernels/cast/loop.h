/* The loop of a cast. The widths differ on the two sides, so a step has as many elements as a
 * vector has bytes, and is whole vectors on both. */
#ifndef KERNELS_CAST_LOOP_H
#define KERNELS_CAST_LOOP_H

#include "kernels/loops/ahead.h"

enum { CAST_STEP = VECTOR_BYTES, WIDEST_CAST = 16 /* bytes of an element */ };

typedef void cast_step(void *restrict out, const void *restrict in);

/* For less than a step, on which memcpy would spend more than the cast does. */
static __attribute__((noinline)) void move_few(char *to, const char *from, size_t bytes) {
    size_t at = 0;
    UNROLLED for (size_t j = 0; j < sizeof(u64); j++) {
        if (at + VECTOR_BYTES > bytes) break;
        memcpy(to + at, from + at, VECTOR_BYTES);
        at += VECTOR_BYTES;
    }
    if (at < bytes) memcpy(to + at, from + at, bytes - at);
}

INLINE const char *map_cast(const map_run *run, size_t out_size, size_t in_size, cast_step *step) {
    const char *in = run->in[0];
    char *out = run->out;
    const size_t count = run->count, whole = count / CAST_STEP * CAST_STEP;
    const size_t gap = gap_of(run, CAST_STEP);
    u8v results[WIDEST_CAST];
    /* A step of bytes may be only a part of a line. */
    const bool stream = out_size > 1 && may_stream(run);
    for (size_t first = 0; whole && first < gap; first += CAST_STEP) {
        size_t i = first;
        for (; RARELY(stream) && i < whole; i += gap) {
            step(results, in + i * in_size);
            UNROLLED for (size_t j = 0; j < out_size; j++)
                store_streaming(out + i * out_size + j * VECTOR_BYTES, results[j]);
        }
        for (; i < whole; i += gap) step(out + i * out_size, in + i * in_size);
    }
    if (whole == count) return NULL;
    /* The last step overlaps the one before if it can, and otherwise is padded. */
    u8v padded[sizeof(u64)];
    const bool overlaps = whole && out != in && !stream;
    if (!overlaps) {
        UNROLLED for (size_t j = 0; j < in_size; j++) padded[j] = (u8v){0};
        move_few((char *)padded, in + whole * in_size, (count - whole) * in_size);
    }
    step(overlaps ? out + (count - CAST_STEP) * out_size : (char *)results,
         overlaps ? in + (count - CAST_STEP) * in_size : (const char *)padded);
    if (!overlaps)
        move_few(out + whole * out_size, (const char *)results, (count - whole) * out_size);
    return NULL;
}

/* Defines a cast from lanes whose steps run `statement` on `out` and `in`. */
#define CAST_KERNEL(name, size, statement)                                                         \
    INLINE void name##_step(void *restrict out, const void *restrict in) { statement; }            \
    static const char *name(const map_run *run) {                                                  \
        return map_cast(run, size, sizeof(lane), name##_step);                                     \
    }

#endif
