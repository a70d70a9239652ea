/* Moving elements about inside an op. No observer hears of any of it. */
#ifndef RUNTIME_ENGINES_MOVE_H
#define RUNTIME_ENGINES_MOVE_H

#include "runtime/engines/iterator.h"

/* What one task should move, of so many bytes in all. Long tasks make long streams. */
static inline int64_t moved_task_bytes(int64_t bytes, int workers) {
    enum { LEAST_BYTES = 16 << 10 };
    return most(workers == 1 ? bytes : bytes / (4 * (int64_t)workers), LEAST_BYTES);
}

/* Copies elements of one dtype, broadcasting `from`. */
void copy_elements(iterator_operand to, iterator_operand from);

/* Copies within any dtype, or casts between two that are not quantized, broadcasting `from`. */
void convert_tensor(tn_tensor *to, const tn_tensor *from);

/* Writes a buffer with non-temporal stores, and meanwhile prefetches the list. See
 * finish_streaming. */
void drain_run(char *to, const void *buffer, int64_t bytes, fetch_list *ahead);

/* Reads a table in order, which main memory serves several times faster than picks at random. */
void warm_cache(const void *data, int64_t bytes);

/* Turns every byte but 0 into 1. */
void normalize_bools(uint8_t *bytes, size_t count);

/* The kernel that casts between real or bool dtypes where halves are held as f32, or NULL if none
 * is needed. A half has yet to be rounded from what it gives. */
map_kernel *cast_between_carriers(tn_dtype source, tn_dtype target);

/* Sets every element of `to` to the one at `element`. */
void fill_tensor(tn_tensor *to, const void *element);
void zero_tensor(tn_tensor *to);

/* A reference to a contiguous copy of `x` in `dtype`, or NULL after an error. */
tn_tensor *copy_as(thread_state *thread, const tn_tensor *x, tn_dtype dtype, const char *function);

/* A reference to the elements of `x` as a contiguous tensor of `dtype`, for a kernel that can take
 * nothing else: `x` itself if it is one. NULL after an error. */
tn_tensor *contiguous_as(thread_state *thread, tn_tensor *x, tn_dtype dtype, const char *function);

#endif
