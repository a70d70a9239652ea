/* Every transform is made of complex ones of smooth lengths, and sweeps along lines. Threads share
 * out the lines or, where those are few and long, the panels and sweeps of each line in turn. The
 * same kernels see the same pieces either way. */
#include "runtime/engines/fft/lines.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/fft/plan.h"
#include "runtime/engines/move.h"

enum { TASK_COST = 1 << 14 };

/* Lines in memory. The stride counts bytes. */
typedef struct {
    char *data;
    int64_t stride;
} rows;

/* What one group of lines is worked on with: as many as a panel has lanes, or one that is split. */
typedef struct {
    const fft_plan *plan;
    const fft_kernels *kernels;
    int64_t lines;
    int workers;
    rows panels;      /* one for each worker */
    void *transposed; /* between a split line's steps */
    rows padded;      /* for Bluestein's convolution */
    rows whole;       /* the complex side of a real transform */
} workspace;

static char *row_at(rows r, int64_t index) { return r.data + index * r.stride; }

static void share_out(int workers, int64_t count, task_fn *run, void *context) {
    if (workers > 1)
        pool_run(workers, count, run, context);
    else
        for (int64_t task = 0; task < count; task++) run(context, task, 0);
}

typedef struct {
    fft_sweep_kernel *kernel;
    fft_sweep run;
} sweep_job;

static void sweep_task(void *context, int64_t task, int worker) {
    (void)worker;
    const sweep_job *job = context;
    fft_sweep piece = job->run;
    piece.first = (size_t)(task * tuned_fft_sweep_points);
    piece.end = (size_t)least((task + 1) * tuned_fft_sweep_points, (int64_t)piece.end);
    job->kernel(&piece);
}

static void sweep(const workspace *w, fft_sweep_kernel *kernel, rows to, rows from, fft_sweep run) {
    for (int64_t line = 0; line < w->lines; line++) {
        run.out = row_at(to, line);
        run.in = row_at(from, line);
        if ((int64_t)run.end <= tuned_fft_sweep_points)
            kernel(&run);
        else
            share_out(w->workers, divide_up((int64_t)run.end, tuned_fft_sweep_points), sweep_task,
                      &(sweep_job){kernel, run});
    }
}

typedef struct {
    const workspace *w;
    fft_split split;
    int64_t panels;
    bool is_second;
} step_job;

/* Neighbouring panels share cache lines, unless the line is aligned. */
static void step_task(void *context, int64_t task, int worker) {
    const step_job *job = context;
    const fft_kernels *kernels = job->w->kernels;
    for (int64_t i = task * tuned_fft_task_panels;
         i < least((task + 1) * tuned_fft_task_panels, job->panels); i++) {
        if (job->is_second)
            kernels->second_step(&job->split, (size_t)i);
        else
            kernels->first_step(&job->split, (size_t)i, row_at(job->w->panels, worker));
    }
}

static void transform_panel(const workspace *w, fft_lines_kernel *kernel, rows to, rows from,
                            bool inverse, double scale) {
    const int shift = __builtin_ctzll(dtype_size(part_dtype(w->plan->request.dtype)));
    kernel(&(fft_lines){&w->plan->first, to.data, from.data, (size_t)w->lines, to.stride >> shift,
                        from.stride >> shift, inverse, scale, w->panels.data, w->plan->untangling});
}

static bool takes_one_panel(const fft_plan *plan) { return !plan->is_split && !plan->chirp; }

static void transform_smooth(const workspace *w, rows to, rows from, bool inverse, double scale) {
    const fft_plan *plan = w->plan;
    if (!plan->is_split) {
        transform_panel(w, w->kernels->complex_rows, to, from, inverse, scale);
        return;
    }
    step_job job = {.w = w,
                    .split = {&plan->first, &plan->second, plan->lane_twiddles,
                              plan->panel_twiddles, to.data, from.data, w->transposed, inverse,
                              scale}};
    for (int step = 0; step < 2; step++) {
        job.is_second = step;
        job.panels = divide_up((int64_t)(step ? plan->first.length : plan->second.length),
                               (int64_t)w->kernels->lanes);
        share_out(w->workers, divide_up(job.panels, tuned_fft_task_panels), step_task, &job);
    }
}

static void transform_complex(const workspace *w, rows to, rows from, bool inverse, double scale) {
    const fft_plan *plan = w->plan;
    if (!plan->chirp) {
        transform_smooth(w, to, from, inverse, scale);
        return;
    }
    /* The filter is symmetric, so conjugating it before or after its transform is the same. */
    const size_t n = (size_t)plan->request.length, padded = (size_t)plan->smooth_length;
    fft_sweep by = {
        .table = plan->chirp, .end = padded, .length = n, .inverse = inverse, .scale = 1};
    sweep(w, w->kernels->multiply, w->padded, from, by);
    transform_smooth(w, w->padded, w->padded, false, 1);
    by.table = plan->filter, by.length = padded;
    sweep(w, w->kernels->multiply, w->padded, w->padded, by);
    transform_smooth(w, w->padded, w->padded, true, 1);
    by.table = plan->chirp, by.end = n, by.scale = scale;
    sweep(w, w->kernels->multiply, to, w->padded, by);
}

/* A real line of even length is a complex one of half that, whose spectrum is then untangled. */
static void transform_even(const workspace *w, rows to, rows from, bool inverse, double scale) {
    const size_t half = (size_t)w->plan->request.length;
    const fft_sweep run = {.table = w->plan->untangling,
                           .end = half / 2,
                           .length = half,
                           .inverse = inverse,
                           .scale = inverse ? scale : scale / 2};
    if (takes_one_panel(w->plan)) {
        transform_panel(w, w->kernels->even_real_rows, to, from, inverse, run.scale);
        return;
    }
    if (!inverse) transform_complex(w, w->whole, from, false, 1);
    sweep(w, w->kernels->untangle, inverse ? w->whole : to, inverse ? from : w->whole, run);
    if (inverse) transform_complex(w, to, w->whole, true, 1);
}

/* Two lines could share a transform, but a large or NaN one would spoil the other. On the way back,
 * each negative frequency adds the same real part as its positive twin. */
static void transform_odd(const workspace *w, rows to, rows from, bool inverse, double scale) {
    const fft_kernels *kernels = w->kernels;
    const size_t n = (size_t)w->plan->request.length, bins = n / 2 + 1;
    if (takes_one_panel(w->plan)) {
        transform_panel(w, kernels->odd_real_rows, to, from, inverse, scale);
        return;
    }
    sweep(w, inverse ? kernels->one_sided : kernels->from_real, w->whole, from,
          (fft_sweep){.end = n, .length = bins, .scale = 0.5});
    transform_complex(w, w->whole, w->whole, inverse, inverse ? 2 * scale : scale);
    sweep(w, inverse ? kernels->to_real : kernels->one_sided, to, w->whole,
          (fft_sweep){.end = inverse ? n : bins, .length = bins, .scale = 1});
}

typedef struct {
    const fft_axis *axis;
    const fft_plan *plan;
    int64_t group_lines, groups, groups_per_task;
    int workers_in_line;
    /* Each has the buffers of a workspace, in its order, at these offsets. */
    rows scratch;
    int64_t panel_bytes, transposed_at, padded_at, whole_at;
} axis_job;

static int64_t aligned_bytes(const fft_plan *plan, int64_t numbers) {
    return round_up(numbers * (int64_t)dtype_size(plan->request.dtype), MEMORY_ALIGNMENT);
}

static workspace workspace_of(const axis_job *job, int worker) {
    const fft_plan *plan = job->plan;
    char *own = row_at(job->scratch, worker);
    return (workspace){.plan = plan,
                       .kernels = &fft_slots[plan->request.dtype],
                       .lines = 1,
                       .workers = job->workers_in_line,
                       .panels = {own, job->panel_bytes},
                       .transposed = own + job->transposed_at,
                       .padded = {own + job->padded_at, aligned_bytes(plan, plan->smooth_length)},
                       .whole = {own + job->whole_at, aligned_bytes(plan, plan->request.length)}};
}

static void transform_columns(const fft_axis *axis, workspace *w, int64_t group) {
    const int64_t lanes = (int64_t)w->kernels->lanes, across = divide_up(axis->inner, lanes);
    const int64_t size = (int64_t)dtype_size(axis->dtype), column = group % across * lanes;
    const int64_t start = (group / across * axis->length * axis->inner + column) * size;
    w->lines = least(lanes, axis->inner - column);
    transform_panel(
        w, w->kernels->complex_columns, (rows){(char *)axis->out + start, axis->inner * size},
        (rows){(char *)axis->in + start, axis->inner * size}, axis->inverse, axis->scale);
}

/* The dtype and the length of the lines on one side of the transform. */
static tn_dtype side_dtype(const fft_axis *axis, bool is_out) {
    return axis->real && is_out == axis->inverse ? part_dtype(axis->dtype) : axis->dtype;
}

static int64_t side_length(const fft_axis *axis, bool is_out) {
    return axis->real && is_out != axis->inverse ? axis->length / 2 + 1 : axis->length;
}

static rows side_from(const fft_axis *axis, bool is_out, int64_t line) {
    const int64_t stride =
        side_length(axis, is_out) * (int64_t)dtype_size(side_dtype(axis, is_out));
    return (rows){(char *)(is_out ? axis->out : axis->in) + line * stride, stride};
}

static void groups_task(void *context, int64_t task, int worker) {
    const axis_job *job = context;
    const fft_axis *axis = job->axis;
    workspace w = workspace_of(job, worker);
    const int64_t end = least((task + 1) * job->groups_per_task, job->groups);
    for (int64_t group = task * job->groups_per_task; group < end; group++) {
        if (axis->inner > 1) {
            transform_columns(axis, &w, group);
            continue;
        }
        const int64_t line = group * job->group_lines;
        w.lines = least(job->group_lines, axis->outer - line);
        (!axis->real        ? transform_complex
         : axis->length % 2 ? transform_odd
                            : transform_even)(&w, side_from(axis, true, line),
                                              side_from(axis, false, line), axis->inverse,
                                              axis->scale);
    }
}

static void lay_out_scratch(axis_job *job) {
    const fft_plan *plan = job->plan;
    const int64_t lanes = (int64_t)fft_slots[plan->request.dtype].lanes;
    const int64_t height = (int64_t)plan->first.length, lines = job->group_lines;
    job->panel_bytes = aligned_bytes(plan, (height + 1) * lanes);
    job->transposed_at = job->workers_in_line * job->panel_bytes;
    job->padded_at = job->transposed_at +
                     aligned_bytes(plan, round_up(height, lanes) * (int64_t)plan->second.length);
    job->whole_at =
        job->padded_at + (plan->chirp ? lines * aligned_bytes(plan, plan->smooth_length) : 0);
    job->scratch.stride =
        job->whole_at + (job->axis->real ? lines * aligned_bytes(plan, plan->request.length) : 0);
}

static tn_status run_plan(thread_state *thread, const fft_axis *axis, fft_plan *plan, bool is_new,
                          const char *function) {
    axis_job job = {.axis = axis, .plan = plan, .workers_in_line = 1};
    job.group_lines = plan->is_split ? 1 : (int64_t)fft_slots[axis->dtype].lanes;
    job.groups = axis->inner > 1 ? axis->outer * divide_up(axis->inner, job.group_lines)
                                 : divide_up(axis->outer, job.group_lines);
    job.groups_per_task = 1 + (int64_t)(TASK_COST / (plan->cost * (double)job.group_lines));
    int workers = pool_workers(plan->cost * (double)(axis->outer * axis->inner));
    /* Within a line, threads hand each other all of its points after each step. That pays only once
     * the line outgrows one core's L2. */
    const int64_t in_line =
        least(workers, 2 * aligned_bytes(plan, plan->smooth_length) / tuned_l2_bytes);
    if (plan->is_split && job.groups < tuned_fft_lines_per_worker * (int64_t)workers &&
        job.groups % workers && in_line > least(job.groups, workers - 1)) {
        job.workers_in_line = (int)in_line;
        workers = 1;
    }
    workers = (int)least(workers, job.groups);
    lay_out_scratch(&job);
    job.scratch.data =
        memory_allocate_array(thread, (size_t)workers, (size_t)job.scratch.stride, function);
    if (!job.scratch.data) return TN_ERROR_MEMORY;
    if (is_new && plan->filter) {
        const workspace w = workspace_of(&job, 0);
        const rows filter = {plan->filter, 0};
        transform_smooth(&w, filter, filter, false, 1 / (double)plan->smooth_length);
    }
    share_out(workers, divide_up(job.groups, job.groups_per_task), groups_task, &job);
    memory_free(thread, job.scratch.data);
    return TN_OK;
}

static tn_status transform_in_layout(thread_state *thread, const fft_axis *axis,
                                     const char *function) {
    const int64_t lanes = (int64_t)fft_slots[axis->dtype].lanes;
    const bool halved = axis->real && axis->length % 2 == 0;
    const fft_request request = {axis->dtype, halved ? axis->length / 2 : axis->length, halved,
                                 axis->inner > 1                ? COLUMNS
                                 : 4 * axis->outer >= 3 * lanes ? MANY_ROWS
                                                                : FEW_ROWS};
    const table_key key = {request.length,
                           lanes << 16 | axis->dtype << 8 | request.batch << 1 | halved};
    fft_plan *plan = (fft_plan *)table_cache_take(thread, key);
    const bool is_new = !plan;
    if (is_new) plan = plan_fft(thread, &request, function);
    if (!plan) return tn_error_code();
    plan->header.key = key;
    const tn_status status = run_plan(thread, axis, plan, is_new, function);
    if (status && is_new)
        memory_free(thread, plan);
    else
        table_cache_keep(thread, &plan->header);
    return status;
}

/* Copies one side of the transform to or from `as_rows`, which is [outer, inner, length]. */
static void transpose_side(const fft_axis *axis, bool is_out, void *as_rows) {
    const int64_t length = side_length(axis, is_out), inner = axis->inner;
    const tn_shape shape = TN_SHAPE(axis->outer, inner, length);
    const staging as_is = staging_as_is(side_dtype(axis, is_out));
    const iterator_operand by_rows = {as_rows, &shape, (int64_t[]){inner * length, length, 1}, true,
                                      as_is};
    const iterator_operand given = {is_out ? axis->out : (void *)axis->in, &shape,
                                    (int64_t[]){inner * length, 1, inner}, length == 1, as_is};
    copy_elements(is_out ? given : by_rows, is_out ? by_rows : given);
}

tn_status transform_axis(thread_state *thread, const fft_axis *axis, const char *function) {
    if (axis->inner == 1 ||
        (!axis->real && 2 * axis->inner >= (int64_t)fft_slots[axis->dtype].lanes &&
         fits_a_panel(axis->dtype, axis->length)))
        return transform_in_layout(thread, axis, function);

    fft_axis by_rows = *axis;
    by_rows.outer *= axis->inner;
    by_rows.inner = 1;
    const size_t in_bytes = (size_t)side_from(axis, false, 0).stride;
    const size_t out_bytes = axis->real ? (size_t)side_from(axis, true, 0).stride : 0;
    char *buffer =
        memory_allocate_array(thread, (size_t)by_rows.outer, in_bytes + out_bytes, function);
    if (!buffer) return TN_ERROR_MEMORY;
    by_rows.in = buffer;
    by_rows.out = axis->real ? buffer + (size_t)by_rows.outer * in_bytes : buffer;
    transpose_side(axis, false, buffer);
    const tn_status status = transform_in_layout(thread, &by_rows, function);
    if (!status) transpose_side(axis, true, by_rows.out);
    memory_free(thread, buffer);
    return status;
}
