/* The loop of kernels that pass over the same elements several times, as a softmax does. A line is
 * one contiguous row, or up to LANES columns side by side. */
#ifndef KERNELS_LOOPS_LINE_H
#define KERNELS_LOOPS_LINE_H

#include "kernels/prefetch_hint.h"
#include "kernels/reduce/total.h"
#include "kernels/signatures.h"

typedef struct {
    size_t vectors, step;
    size_t whole, tail; /* after `whole` full vectors, each has `tail` lanes */
    bool is_row;
} line;

INLINE line row_line(size_t length) {
    return (line){(length + LANES - 1) / LANES, LANES, length / LANES, length % LANES, true};
}

/* Takes the first LANES columns, if there are more. */
INLINE line column_line(size_t rows, size_t columns, size_t stride) {
    return (line){rows, stride, columns < LANES ? 0 : rows, smaller(LANES, columns), false};
}

enum { LINE_BLOCK = 32 }; /* vectors whose plain sum does not drift */

/* How many rows to take down each line of columns before the next. More long ones would evict each
 * other from L1, and outnumber the streams that the processor prefetches. It divides LINE_BLOCK. */
INLINE size_t rows_at_a_time(size_t stride) {
    return stride * sizeof(lane) < 1024 ? LINE_BLOCK : stride * sizeof(lane) % 1024 ? 8 : 4;
}

/* Up to three arrays that are laid out alike, and values that hold along the line. */
typedef struct {
    int arity;
    const lane *from[3];
    const void *constants;
    /* The first `streams` of these are prefetched at the same places, as in a prefetch_hint. */
    int streams;
    uintptr_t ahead[2];
    size_t ahead_size;
} line_inputs;

/* Adds the elements from `at` on of a hint's stream. */
INLINE line_inputs prefetching(line_inputs inputs, uintptr_t stream, size_t size, size_t at) {
    inputs.ahead[inputs.streams++] = stream + at * size;
    inputs.ahead_size = size;
    return inputs;
}

INLINE void prefetch_at(line_inputs inputs, size_t at) {
    if (inputs.streams > 0) prefetch_address(inputs.ahead[0] + at * inputs.ahead_size);
    if (inputs.streams > 1) prefetch_address(inputs.ahead[1] + at * inputs.ahead_size);
}

typedef struct {
    vec x, y, z;
} line_values;

typedef vec line_fn(line_values in, const void *constants);

INLINE vec apply_at(line_inputs inputs, size_t at, size_t count, line_fn *function) {
    vec in[3] = {{0}};
    UNROLLED for (int k = 0; k < 3; k++) if (k < inputs.arity) in[k] =
        load_first(inputs.from[k] + at, count, 0);
    return function((line_values){in[0], in[1], in[2]}, inputs.constants);
}

/* Applies `function` to vectors [first, end), four at a time to hide latency, and adds them up. */
INLINE vec pass_block(line l, size_t first, size_t end, line_inputs inputs, line_fn *function,
                      bool stores, lane *out) {
    vec sum = {0};
    size_t i = first;
    for (; i + 4 <= smaller(end, l.whole); i += 4) {
        vec results[4];
        UNROLLED for (size_t j = 0; j < 4; j++) if (!l.is_row || j * VECTOR_BYTES % LINE_BYTES == 0)
            prefetch_at(inputs, (i + j) * l.step);
        UNROLLED for (size_t j = 0; j < 4; j++) results[j] =
            apply_at(inputs, (i + j) * l.step, LANES, function);
        UNROLLED for (size_t j = 0; stores && j < 4; j++) store(out + (i + j) * l.step, results[j]);
        sum += (results[0] + results[1]) + (results[2] + results[3]);
    }
    for (; i < end; i++) {
        const size_t count = i < l.whole ? LANES : l.tail;
        prefetch_at(inputs, i * l.step);
        const vec result = apply_at(inputs, i * l.step, count, function);
        if (stores) update_first(out + i * l.step, result, count);
        sum += zero_unless(first_lanes(count), result);
    }
    return sum;
}

/* The sum of function(inputs) in each lane. */
INLINE vec sum_line(line l, line_inputs inputs, line_fn *function) {
    totals total = {{0}, {0}};
    for (size_t first = 0;; first += LINE_BLOCK) {
        const size_t end = smaller(l.vectors, first + LINE_BLOCK);
        const vec sum = pass_block(l, first, end, inputs, function, false, NULL);
        if (l.vectors <= LINE_BLOCK) return sum;
        total = add_to_totals(total, sum);
        if (end == l.vectors) return totals_value(total);
    }
}

/* out = function(inputs), where `out` may be an input. */
INLINE void map_line(line l, lane *out, line_inputs inputs, line_fn *function) {
    pass_block(l, 0, l.vectors, inputs, function, true, out);
}

INLINE vec first_input(line_values in, const void *constants) {
    (void)constants;
    return in.x;
}

#endif
