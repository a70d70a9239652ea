#include "runtime/engines/reduction_stacks.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"

/* Up to LONGEST_STACKED rows may be added one by one, with no summation in blocks. */
enum { LONGEST_STACKED = 24, STAGED_RESULTS = 2048 };

/* A remainder of up to so many columns joins the last piece of its row. */
enum { CUT_STEP = 64 };

bool suits_stack_kernel(const reduce_stack *stack) {
    if (dtype_in(stack->stored, DTYPES_HALF) && stack->width < LEAST_HALF_STACK_WIDTH) return false;
    /* Many long rows would be more streams than the hardware follows. */
    const bool is_small = stack->width * dtype_size(stack->stored) <= tuned_stacked_row_bytes;
    return stack->length && stack->length <= (is_small ? LONGEST_STACKED : tuned_stacked_long_rows);
}

/* A piece is some whole matrices, or some columns of one. */
typedef struct {
    const reduction *job;
    stack_kernel *kernel;
    reduce_stack all;
    int64_t matrices, columns, pieces_across, pieces, task_pieces;
    atomic_bool has_overflowed;
} stack_job;

static void stack_task(void *context, int64_t task, int worker) {
    (void)worker;
    stack_job *s = context;
    const staging *result = &s->job->result;
    const int64_t width = (int64_t)s->all.width, columns = s->columns;
    _Alignas(64) int64_t buffer[STAGED_RESULTS + CUT_STEP];
    for (int64_t i = task * s->task_pieces; i < least((task + 1) * s->task_pieces, s->pieces);
         i++) {
        const int64_t first = i / s->pieces_across * s->matrices, part = i % s->pieces_across;
        const int64_t left = part * columns,
                      right = part + 1 < s->pieces_across ? left + columns : width;
        reduce_stack piece = s->all;
        piece.data = (const char *)piece.data +
                     (first * piece.matrix_stride + left) * (int64_t)dtype_size(piece.stored);
        piece.count = (size_t)least(s->matrices, (int64_t)piece.count - first);
        piece.width = (size_t)(right - left);
        void *out =
            (char *)s->job->out + (first * width + left) * (int64_t)dtype_size(result->stored);
        piece.out = result->convert ? buffer : out;
        if (!s->kernel(&piece)) s->has_overflowed = true;
        if (result->convert) convert_run(result->convert, out, buffer, piece.count * piece.width);
    }
}

bool run_stack(const reduction *job, stack_kernel *kernel, const reduce_stack *stack) {
    const int64_t width = (int64_t)stack->width, length = (int64_t)stack->length;
    const int64_t results =
        job->result.convert ? STAGED_RESULTS : tuned_reduction_least_task_elements / 2;
    const int workers =
        pool_workers((double)tensor_bytes(job->x) / 8 * job->cost * (1 + 2 / (double)length));
    stack_job s = {job,     kernel,
                   *stack,  most(results / width, 1),
                   results, most(divide_up(width - CUT_STEP, results), 1),
                   0,       0,
                   false};
    s.pieces = divide_up((int64_t)stack->count, s.matrices) * s.pieces_across;
    s.task_pieces = pool_task_items(s.pieces, workers,
                                    most(tuned_reduction_task_elements / results / length, 1));
    pool_run(workers, divide_up(s.pieces, s.task_pieces), stack_task, &s);
    return !s.has_overflowed;
}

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
