/* The borders of short rows share cache lines with the rows, and are slow to write one by one. So a
 * buffer is filled with the constant once. Each block of rows is copied into it, between the
 * borders, and the whole buffer is then copied to the result. */
#include "runtime/engines/padding.h"

#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/engines/bypass.h"
#include "runtime/engines/move.h"

enum { LONGEST_ROW_BYTES = 768, BLOCK_BYTES = 4 << 10, BUFFER_BYTES = 16 << 10 };

/* A frame is a row with its borders, or a small matrix with those of two axes. Frames lie end to
 * end in groups, which borders of earlier axes may set apart. Lengths count elements. */
typedef struct {
    const tn_tensor *x;
    const tn_shape *before;
    const void *constant;
    tn_tensor *result;
    int64_t rows, columns, row_length; /* the last is that of a padded row */
    int64_t frame_length, inset;       /* the second is where a frame's first element goes */
    int group_axis;                    /* the axes before it number the groups */
    int64_t group_frames, frames, block_frames, task_frames;
    bool stream;
} framing;

static int64_t frame_offset(const framing *job, int64_t frame) {
    const int64_t *strides = job->result->strides, *before = job->before->dims;
    int64_t offset = before[job->group_axis] * strides[job->group_axis] +
                     frame % job->group_frames * job->frame_length;
    int64_t group = frame / job->group_frames;
    for (int axis = job->group_axis - 1; axis >= 0; group /= job->x->shape.dims[axis--])
        offset += (before[axis] + group % job->x->shape.dims[axis]) * strides[axis];
    return offset;
}

/* A kernel call takes a frame, or a row of each frame. */
static void copy_into_frames(const framing *job, char *buffer, char *from, int64_t frames) {
    const int64_t size = (int64_t)dtype_size(job->x->dtype), area = job->rows * job->columns;
    const bool by_rows = frames > job->rows;
    for (int64_t i = 0; i < (by_rows ? job->rows : frames); i++) {
        const int64_t place = job->inset + i * (by_rows ? job->row_length : job->frame_length);
        copy_slots[job->x->dtype].tile(
            &(matrix){buffer + place * size, by_rows ? job->frame_length : job->row_length, 1},
            &(matrix){from + i * (by_rows ? job->columns : area) * size,
                      by_rows ? area : job->columns, 1},
            (size_t)(by_rows ? frames : job->rows), (size_t)job->columns);
    }
}

static void pad_frames(void *context, int64_t task, int worker) {
    (void)worker;
    const framing *job = context;
    const int64_t size = (int64_t)dtype_size(job->x->dtype), area = job->rows * job->columns;
    const int64_t end = least((task + 1) * job->task_frames, job->frames);
    _Alignas(LINE_BYTES) char buffer[BUFFER_BYTES];
    copy_slots[job->x->dtype].tile(&(matrix){buffer, 0, 1}, &(matrix){(void *)job->constant, 0, 0},
                                   1, (size_t)(job->block_frames * job->frame_length));
    for (int64_t first = task * job->task_frames, frames = 0; first < end; first += frames) {
        frames = least(least(job->block_frames, end - first),
                       job->group_frames - first % job->group_frames);
        char *from = element_at(job->x, first * area);
        char *to = element_at(job->result, frame_offset(job, first));
        const int64_t read = frames * area * size, written = frames * job->frame_length * size;
        copy_into_frames(job, buffer, from, frames);
        if (!job->stream) {
            memcpy(to, buffer, (size_t)written);
            continue;
        }
        fetch_list ahead;
        clear_fetch_list(&ahead);
        add_to_fetch_list(&ahead, (uintptr_t)(from + read), read, 1, 0, true);
        drain_run(to, buffer, written, &ahead);
    }
    if (job->stream) finish_streaming();
}

/* The last axis before `end` that has borders, or else 0. */
static int padded_axis(const framing *job, int end) {
    int axis = end - 1;
    while (axis > 0 && job->x->shape.dims[axis] == job->result->shape.dims[axis]) axis--;
    return axis;
}

int try_pad_rows(const tn_tensor *x, const tn_shape *before, const void *constant,
                 tn_tensor *result, int workers) {
    framing job = {.x = x, .before = before, .constant = constant, .result = result, .rows = 1};
    const int rank = (int)x->shape.rank;
    const int64_t size = (int64_t)dtype_size(x->dtype), bytes = (int64_t)tensor_bytes(result);
    int axis = padded_axis(&job, rank);
    if (!axis || !x->contiguous || bytes <= BUFFER_BYTES) return rank;
    job.columns = dims_product(&x->shape, axis, rank);
    job.row_length = job.frame_length = dims_product(&result->shape, axis, rank);
    if (job.row_length * size > LONGEST_ROW_BYTES) return rank;
    job.inset = before->dims[axis] * result->strides[axis];
    const int outer = padded_axis(&job, axis);
    if (outer && dims_product(&result->shape, outer, rank) * size <= BUFFER_BYTES) {
        job.rows = dims_product(&x->shape, outer, axis);
        job.frame_length = dims_product(&result->shape, outer, rank);
        job.inset += before->dims[outer] * result->strides[outer];
        axis = outer;
    }
    job.group_axis = padded_axis(&job, axis);
    job.group_frames = dims_product(&x->shape, job.group_axis, axis);
    job.frames = dims_product(&x->shape, 0, axis);
    job.stream = bypasses_cache((int64_t)tensor_bytes(x), bytes);
    const int64_t frame_bytes = job.frame_length * size;
    job.block_frames = most((job.stream ? 1 : 2) * (int64_t)BLOCK_BYTES / frame_bytes, 1);
    job.task_frames = divide_up(moved_task_bytes(bytes, workers), frame_bytes);
    pool_run(workers, divide_up(job.frames, job.task_frames), pad_frames, &job);
    return axis;
}
