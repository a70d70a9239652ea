#include "runtime/engines/reduction_halves.h"

enum { BUFFERED = MOST_PREREDUCED / PREREDUCED_PARTS };

/* Pre-reduces the leading columns of each row, and returns how many it took. A single row is cut
 * into long parts, which memory sees as long streams. With several rows those streams would be
 * short, so neighbouring runs of RUN elements are combined instead, if there are enough. */
static size_t prereduce_rows(const reduction *job, stack_kernel *kernel, reduce_state state,
                             const reduce_block *block, float *buffer) {
    enum { RUN = 32, SPAN = PREREDUCED_PARTS * RUN, LEAST_SPANS = 4 };
    const tn_dtype dtype = job->x->dtype;
    const uint16_t *data = block->data;
    const size_t spans = block->columns / SPAN, part = block->columns / PREREDUCED_PARTS;
    if (block->rows > 1 && spans >= LEAST_SPANS) {
        for (ptrdiff_t i = 0; i < (ptrdiff_t)block->rows; i++)
            kernel(&(reduce_stack){buffer + (size_t)i * spans * RUN, data + i * block->row_stride,
                                   dtype, spans, PREREDUCED_PARTS, RUN, SPAN, RUN});
        job->reducer->rows(
            state, &(reduce_block){buffer, block->rows, spans * RUN, (ptrdiff_t)(spans * RUN), 0});
        return spans * SPAN;
    }
    if (part < LEAST_HALF_STACK_WIDTH) return 0;
    for (size_t i = 0, pieces = (size_t)divide_up((int64_t)part, BUFFERED); i < pieces; i++) {
        const size_t left = part * i / pieces, width = part * (i + 1) / pieces - left;
        kernel(&(reduce_stack){buffer, data + left, dtype, block->rows, PREREDUCED_PARTS, width,
                               block->row_stride, (ptrdiff_t)part});
        job->reducer->rows(state, &(reduce_block){buffer, block->rows, width, (ptrdiff_t)width, 0});
    }
    return part * PREREDUCED_PARTS;
}

static void reduce_half_rows(const reduction *job, stack_kernel *kernel, reduce_state state,
                             const reduce_block *block, float *buffer) {
    const tn_dtype dtype = job->x->dtype;
    const uint16_t *data = block->data;
    const staging how = staging_in(dtype);
    for (size_t done = prereduce_rows(job, kernel, state, block, buffer), width = 0;
         done < block->columns; done += width) {
        width = (size_t)least((int64_t)(block->columns - done), BUFFERED / (int64_t)block->rows);
        stage_in(&how, &(matrix){buffer, (ptrdiff_t)width, 1},
                 &(matrix){(void *)(data + done), block->row_stride, 1}, block->rows, width);
        job->reducer->rows(state, &(reduce_block){buffer, block->rows, width, (ptrdiff_t)width, 0});
    }
}

/* If the matrices lie side by side with no gap, they are taken as one wide matrix. */
static void prereduce_columns(stack_kernel *kernel, reduce_stack stack) {
    if (stack.matrix_stride == (ptrdiff_t)stack.width) {
        stack.width *= stack.count;
        stack.count = 1;
    }
    kernel(&stack);
}

static void reduce_half_columns(const reduction *job, stack_kernel *kernel, reduce_state state,
                                const reduce_block *block, float *buffer) {
    const ptrdiff_t stride = block->row_stride,
                    part_rows = (ptrdiff_t)block->rows / PREREDUCED_PARTS;
    const uint16_t *data = block->data;
    const size_t width = block->columns;
    reduce_stack stack = {buffer,           data,  job->x->dtype, 0,
                          PREREDUCED_PARTS, width, stride,        part_rows * stride};
    for (ptrdiff_t top = 0; top < part_rows; top += (ptrdiff_t)stack.count) {
        stack.data = data + top * stride;
        stack.count = (size_t)least(part_rows - top, BUFFERED / (int64_t)width);
        prereduce_columns(kernel, stack);
        job->reducer->columns(state,
                              &(reduce_block){buffer, stack.count, width, (ptrdiff_t)width, 0});
    }
    const size_t rest = block->rows % PREREDUCED_PARTS;
    if (!rest) return;
    kernel(&(reduce_stack){buffer, data + part_rows * PREREDUCED_PARTS * stride, stack.stored, 1,
                           rest, width, 0, stride});
    job->reducer->columns(state, &(reduce_block){buffer, 1, width, (ptrdiff_t)width, 0});
}

void reduce_half_block(const reduction *job, stack_kernel *kernel, reduce_state state,
                       const reduce_block *block, bool by_rows) {
    _Alignas(64) float buffer[BUFFERED];
    (by_rows ? reduce_half_rows : reduce_half_columns)(job, kernel, state, block, buffer);
}
