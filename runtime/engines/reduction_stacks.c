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
