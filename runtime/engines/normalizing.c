#include "runtime/engines/normalizing.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/staging.h"
#include "runtime/engines/widening.h"

enum { MERGED_COLUMNS = 64 };
enum { X_ROOM, GRADIENT_ROOM, CONSTANTS_ROOM, ROOMS };

typedef struct {
    const normalize_pass *pass;
    tn_dtype dtype; /* the computing one */
    bool is_staged; /* through f32 */
    int64_t width, stride, image_elements, chunk;
    int64_t task_elements, tasks; /* of each image */
    int64_t merged_columns;       /* in a task that adds up their sums */
    char *partials;
    rooms scratch;
} normalize_job;

void store_doubles(tn_dtype dtype, void *to, const double *from, size_t count) {
    enum { COUNT = 256 };
    if (dtype == TN_F64)
        memcpy(to, from, count * sizeof *from);
    else if (dtype == TN_F32)
        convert_run(cast_slots[TN_F64].to[TN_F32], to, from, count);
    else
        for (size_t done = 0; done < count; done += COUNT) {
            float wide[COUNT];
            const size_t part = (size_t)least(COUNT, (int64_t)(count - done));
            store_doubles(TN_F32, wide, from + done, part);
            convert_run(narrowing_kernel(dtype), (uint16_t *)to + done, wide, part);
        }
}

static char *partials_of(const normalize_job *job, int64_t task) {
    return job->partials + (size_t)(2 * task * job->stride) * dtype_size(job->dtype);
}

/* The constants' room starts with the image that they are for, and a row of doubles. */
static const void *constants_for(const normalize_job *job, int64_t image, int worker) {
    int64_t *filled = room_of(&job->scratch, worker, CONSTANTS_ROOM);
    double *room = (double *)filled + LINE_BYTES / sizeof(double);
    if (*filled != image) job->pass->fill_constants(job->pass, image, room + job->stride, room);
    *filled = image;
    return room + job->stride;
}

/* Whole rows, or one short one. */
static void run_chunk(const normalize_job *job, normalize_block *block, int64_t first,
                      int64_t count, int worker) {
    const normalize_pass *p = job->pass;
    const bool is_half = job->is_staged;
    void *room = is_half ? room_of(&job->scratch, worker, X_ROOM) : NULL;
    void *out = p->out ? element_at(p->out, first) : NULL;
    const void *gradient = p->gradient ? element_at(p->gradient, first) : NULL;
    block->rows = (size_t)(count / job->width);
    /* A result that bypasses the cache is not fetched. Columns are read in streams instead. */
    block->next = hint_after(element_at(p->x, first), gradient, block->bypasses ? NULL : out,
                             dtype_size(p->x->dtype), (size_t)job->chunk);
    if (p->fill_constants && !is_half) block->next.size = 0;
    block->stored = is_half ? job->dtype : p->x->dtype;
    block->x = widen_part(p->x, first, count, room);
    block->out = is_half ? room : out;
    if (gradient)
        block->gradient =
            widen_part(p->gradient, first, count,
                       is_half ? room_of(&job->scratch, worker, GRADIENT_ROOM) : NULL);
    block->last_width = (size_t)(count % job->width);
    p->kernel(block);
    if (out) narrow_part(p->out, first, count, room);
}

static void normalize_task(void *context, int64_t task, int worker) {
    const normalize_job *job = context;
    const normalize_pass *p = job->pass;
    const int64_t image = task / job->tasks, start = (p->first_image + image) * job->image_elements;
    int64_t first = task % job->tasks * job->task_elements;
    const int64_t end = least(job->image_elements, first + job->task_elements);
    normalize_block block = p->block;
    if (p->fill_constants) block.constants = constants_for(job, image, worker);
    if (job->partials) {
        block.sums = partials_of(job, task);
        memset(block.sums, 0, 2 * (size_t)job->stride * dtype_size(job->dtype));
    }
    for (; first < end; first += p->sample ? p->sample * job->width : job->chunk)
        run_chunk(job, &block, start + first, least(end - first, job->chunk), worker);
    if (block.bypasses) finish_streaming();
}

static void merge_task(void *context, int64_t task, int worker) {
    (void)worker;
    const normalize_job *job = context;
    const int64_t columns = 2 * job->stride, parts = divide_up(columns, job->merged_columns);
    const int64_t image = task / parts, left = task % parts * job->merged_columns;
    normalize_slots[job->dtype].add_rows(
        job->pass->totals + image * columns + left,
        partials_of(job, image * job->tasks) + (size_t)left * dtype_size(job->dtype),
        (size_t)job->tasks, (size_t)columns, (size_t)least(job->merged_columns, columns - left));
}

static tn_status open_scratch(const op_call *call, normalize_job *job, int workers) {
    const normalize_pass *p = job->pass;
    const int64_t staged = job->is_staged ? least(job->chunk, job->image_elements) : 0;
    const int64_t constants = p->fill_constants ? (COLUMN_CONSTANTS + 2) * job->stride + 16 : 0;
    if (!staged && !constants) return TN_OK;
    if (open_rooms(call, workers, ROOMS, most(staged, constants), &job->scratch))
        return call->thread->error;
    for (int i = 0; i < workers; i++) *(int64_t *)room_of(&job->scratch, i, CONSTANTS_ROOM) = -1;
    return TN_OK;
}

tn_status run_normalize_pass(const op_call *call, const normalize_pass *p) {
    const int64_t width = (int64_t)p->block.width, size = (int64_t)dtype_size(call->dtype);
    const int64_t chunk_rows =
        round_up(most(1, tuned_norm_chunk_bytes / size / width), p->chunk_rows);
    normalize_job job = {.pass = p,
                         .dtype = call->dtype,
                         .width = width,
                         .stride = (int64_t)sums_stride(p->block.width),
                         .image_elements = p->x->count / p->images,
                         .chunk = p->sample ? width : least(chunk_rows, p->task_rows) * width};
    job.is_staged = p->x->dtype != call->dtype && p->gradient;
    job.task_elements =
        p->sample ? job.image_elements : round_up(p->task_rows, job.chunk / width) * width;
    if (!p->sample && (p->fill_constants ? !job.is_staged : !p->gradient))
        job.chunk = job.task_elements;
    job.tasks = divide_up(job.image_elements, job.task_elements);
    job.merged_columns = MERGED_COLUMNS * divide_up(MERGED_COLUMNS, job.tasks);
    const int64_t images = p->taken_images ? p->taken_images : p->images,
                  tasks = images * job.tasks;
    const double work =
        (double)(images * job.image_elements) * call->op->cost / (double)most(p->sample, 1);
    const int workers = (int)least(tasks, pool_workers(work));
    if (open_scratch(call, &job, workers)) return call->thread->error;
    if (p->totals)
        job.partials = memory_allocate_array(call->thread, (size_t)tasks,
                                             (size_t)(2 * job.stride * size), call->name);
    const bool is_ready = job.partials || !p->totals;
    if (is_ready) pool_run(workers, tasks, normalize_task, &job);
    if (job.partials)
        pool_run(pool_workers((double)(tasks * 4 * job.stride)),
                 images * divide_up(2 * job.stride, job.merged_columns), merge_task, &job);
    memory_free(call->thread, job.partials);
    memory_free(call->thread, job.scratch.data);
    return is_ready ? TN_OK : call->thread->error;
}
