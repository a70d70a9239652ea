/* The loop of a cast. The widths differ on the two sides, so a step has as many elements as a
 * vector has bytes, and is whole vectors on both. */
#ifndef KERNELS_CAST_LOOP_H
#define KERNELS_CAST_LOOP_H

#include "kernels/signatures.h"
#include "kernels/simd/vector.h"

enum { CAST_STEP = VECTOR_BYTES };

typedef void cast_step(void *restrict out, const void *restrict in);

INLINE const char *map_cast(const map_run *run, size_t out_size, size_t in_size, cast_step *step) {
    const char *in = run->in[0];
    char *out = run->out;
    const size_t count = run->count;
    u8v results[sizeof(u64)];
    size_t i = 0;
    if (RARELY(run->stream) && (uintptr_t)out % VECTOR_BYTES == 0) {
        for (; i + CAST_STEP <= count; i += CAST_STEP) {
            step(results, in + i * in_size);
            UNROLLED for (size_t j = 0; j < out_size; j++)
                store_streaming(out + i * out_size + j * VECTOR_BYTES, results[j]);
        }
    }
    for (; i + CAST_STEP <= count; i += CAST_STEP) step(out + i * out_size, in + i * in_size);
    if (i == count) return NULL;
    /* The last step overlaps the one before if it can, and otherwise is padded. */
    u8v padded[sizeof(u64)];
    const bool overlaps = i && out != in;
    if (!overlaps) {
        memset(padded, 0, CAST_STEP * in_size);
        memcpy(padded, in + i * in_size, (count - i) * in_size);
    }
    step(overlaps ? out + (count - CAST_STEP) * out_size : (char *)results,
         overlaps ? in + (count - CAST_STEP) * in_size : (const char *)padded);
    if (!overlaps) memcpy(out + i * out_size, results, (count - i) * out_size);
    return NULL;
}

#endif
