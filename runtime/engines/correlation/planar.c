/* Images of a few channels. A block is a rectangle of windows in one image. The pixels that it
 * reads are copied, padding and all, into a plane for each channel and each phase of the strides.
 * There one tap of neighbouring windows lies side by side, and the rows run on into one line, with
 * a few places between them that belong to no window. */
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/engines/correlation/blocks.h"
#include "runtime/engines/correlation/methods.h"

enum {
    MOST_STRIDE = 4,
    MOST_REACH = 64,
    FEWEST_ACROSS = 8,
    MOST_BLOCK_COLUMNS = 256,
    MOST_SLIDING_TAPS = 256 /* whose sum does not drift */,
};

typedef struct {
    const correlation *c;
    int64_t rows, columns, blocks_down, blocks_across; /* the first two of a block */
    int64_t pitch, plane_rows;
    int64_t planes_size, line_size; /* in elements, with room for whole steps of the kernels */
    ptrdiff_t *offsets;             /* of the taps of the first group */
} planar_job;

typedef struct {
    int64_t image, top, left, rows, columns;
} rectangle;

/* How many places of a plane a window's last tap lies past its first. */
static int64_t reach_of(const window_axis *axis) {
    return (axis->taps - 1) * axis->dilation / axis->stride;
}

static bool is_modest(const window_axis *axis) {
    return axis->stride <= MOST_STRIDE && reach_of(axis) <= MOST_REACH;
}

bool suits_planes(const correlation *c) {
    return c->inputs < (is_depthwise(c) ? 8 : WEIGHT_PANEL) &&
           c->outputs / c->groups <= FEW_OUTPUTS &&
           c->across.count >= most(FEWEST_ACROSS, reach_of(&c->across)) && is_modest(&c->down) &&
           is_modest(&c->across);
}

static int64_t plane_of(const planar_job *job, int64_t channel, int64_t row_phase,
                        int64_t column_phase) {
    const correlation *c = job->c;
    return ((channel * c->down.stride + row_phase) * c->across.stride + column_phase) *
           job->plane_rows * job->pitch;
}

static void list_offsets(const planar_job *job) {
    const window_axis *down = &job->c->down, *across = &job->c->across;
    ptrdiff_t *offset = job->offsets;
    for (int64_t row = 0; row < down->taps * down->dilation; row += down->dilation)
        for (int64_t column = 0; column < across->taps * across->dilation;
             column += across->dilation)
            for (int64_t channel = 0; channel < job->c->inputs / job->c->groups; channel++)
                *offset++ = plane_of(job, channel, row % down->stride, column % across->stride) +
                            row / down->stride * job->pitch + column / across->stride;
}

/* Which of a plane's places lie in the image, if place 0 holds the pixel `start`. */
static interval places_inside(const window_axis *axis, int64_t start, int64_t places) {
    return (interval){divide_up(most(-start, 0), axis->stride),
                      least(divide_up(most(axis->size - start, 0), axis->stride), places)};
}

static void fill_planes(const planar_job *job, rectangle r, char *planes) {
    const correlation *c = job->c;
    const int64_t down = c->down.stride, across = c->across.stride,
                  x_pitch = c->across.size * c->inputs;
    memset(planes, 0, (size_t)job->planes_size * dtype_size(c->dtype));
    for (int64_t phase = 0; phase < down * across; phase++) {
        const int64_t top = r.top * down + phase / across - c->down.padding;
        const int64_t left = r.left * across + phase % across - c->across.padding;
        const interval rows = places_inside(&c->down, top, r.rows + reach_of(&c->down));
        const interval columns = places_inside(&c->across, left, job->pitch);
        if (rows.first >= rows.end || columns.first >= columns.end) continue;
        const int64_t corner = (r.image * c->down.size + top + rows.first * down) * x_pitch +
                               (left + columns.first * across) * c->inputs;
        for (int64_t channel = 0; channel < c->inputs; channel++) {
            const int64_t place = plane_of(job, channel, phase / across, phase % across) +
                                  rows.first * job->pitch + columns.first;
            convolution_slots[c->dtype].planar.copy(
                (matrix){shifted(c, planes, place), job->pitch, 1},
                (matrix){shifted(c, c->x, corner + channel), down * x_pitch, across * c->inputs},
                rows.end - rows.first, columns.end - columns.first);
        }
    }
}

static void mark_windows(const planar_job *job, rectangle r, char *is_real) {
    const size_t size = dtype_size(job->c->dtype);
    memset(is_real, 0, (size_t)job->line_size * size);
    for (int64_t row = 0; row < r.rows; row++)
        memset(shifted(job->c, is_real, row * job->pitch), 0xFF, (size_t)r.columns * size);
}

static rectangle rectangle_of(const planar_job *job, int64_t block) {
    const int64_t top = block / job->blocks_across % job->blocks_down * job->rows;
    const int64_t left = block % job->blocks_across * job->columns;
    return (rectangle){block / job->blocks_across / job->blocks_down, top, left,
                       least(job->rows, job->c->down.count - top),
                       least(job->columns, job->c->across.count - left)};
}

static bool slides_down(const correlation *c) {
    const int64_t taps = c->down.taps;
    return c->down.stride == 1 && c->down.dilation == 1 && (taps == 3 || taps == 5 || taps == 7) &&
           weight_rows(c) <= MOST_SLIDING_TAPS && c->down.count >= SLIDING_ROWS;
}

/* Fills one channel of a rectangle of y. */
static void find_results(const planar_job *job, rectangle r, const planar_line *line, matrix y) {
    const correlation *c = job->c;
    const planar_kernels *kernels = &convolution_slots[c->dtype].planar;
    const matrix staged = {line->line, job->pitch, 1};
    const bool slides =
        slides_down(c) && (size_t)r.columns * dtype_size(c->dtype) >= WIDEST_VECTOR_BYTES;
    const matrix out = slides && y.column_stride == 1 ? y : staged;
    if (slides)
        kernels->slide(line, &(planar_rectangle){c->down.taps, job->pitch, r.rows, r.columns,
                                                 out.data, out.row_stride});
    else
        kernels->correlate(line);
    if (out.data != y.data) kernels->copy(y, staged, r.rows, r.columns);
}

static void correlate_rectangle(const void *context, const block_task *task) {
    const planar_job *job = context;
    const correlation *c = job->c;
    const planar_kernels *kernels = &convolution_slots[c->dtype].planar;
    const rectangle r = rectangle_of(job, task->block);
    char *planes = task->scratch, *results = shifted(c, planes, job->planes_size),
         *is_real = shifted(c, results, job->line_size);
    fill_planes(job, r, planes);
    if (task->sums) mark_windows(job, r, is_real);
    if (task->sums && !task->accumulate)
        memset(task->sums, 0, (size_t)(weight_rows(c) * c->outputs) * dtype_size(c->dtype));
    const int64_t corner =
        r.image * c->y_strides[0] + r.top * c->y_strides[1] + r.left * c->y_strides[2];
    for (int64_t output = 0; output < c->outputs; output++) {
        const int64_t first_input = output / (c->outputs / c->groups) * (c->inputs / c->groups);
        const planar_line line = {.planes = shifted(c, planes, plane_of(job, first_input, 0, 0)),
                                  .offsets = job->offsets,
                                  .taps = weight_rows(c),
                                  .length = (r.rows - 1) * job->pitch + r.columns,
                                  .weights =
                                      shifted(c, task->sums ? task->sums : c->weights, output),
                                  .weight_stride = c->outputs,
                                  .bias = c->bias ? shifted(c, c->bias, output) : NULL,
                                  .line = results,
                                  .is_real = is_real};
        const matrix y = {shifted(c, c->y, corner + output), c->y_strides[1], c->y_strides[2]};
        if (task->sums) {
            kernels->copy((matrix){results, job->pitch, 1}, y, r.rows, r.columns);
            kernels->add_gradient(&line);
        } else {
            find_results(job, r, &line, y);
        }
    }
    const int64_t run_rows = job->blocks_across == 1 ? r.rows : 1;
    for (int64_t row = 0; c->epilogue && row < r.rows; row += run_rows) {
        const int64_t first = corner / c->outputs + row * c->across.count;
        finish_pixels(c, (interval){first, first + run_rows * r.columns}, (interval){0, c->outputs},
                      task->worker);
    }
}

/* A block has at least twice the rows that it shares with the next. */
static planar_job cut_image(const correlation *c) {
    const int64_t planes = c->inputs * c->down.stride * c->across.stride;
    const int64_t step = PLANAR_STEP_BYTES / (int64_t)dtype_size(c->dtype);
    planar_job job = {.c = c};
    const int64_t most_columns =
        most(MOST_BLOCK_COLUMNS, (int64_t)tuned_conv_planes_elements / planes / c->down.count);
    job.columns = divide_up(c->across.count, divide_up(c->across.count, most_columns));
    job.blocks_across = divide_up(c->across.count, job.columns);
    job.pitch = job.columns + reach_of(&c->across);
    const int64_t most_rows =
        most((int64_t)tuned_conv_planes_elements / planes / job.pitch, 2 * reach_of(&c->down) + 1);
    job.rows = divide_up(c->down.count, divide_up(c->down.count, most_rows));
    if (slides_down(c)) job.rows = round_up(job.rows, SLIDING_ROWS);
    job.blocks_down = divide_up(c->down.count, job.rows);
    job.plane_rows = job.rows + reach_of(&c->down);
    job.planes_size = round_up(planes * job.plane_rows * job.pitch, step) + step;
    job.line_size = round_up(job.rows * job.pitch, step);
    return job;
}

tn_status correlate_by_planes(thread_state *thread, const correlation *c, bool for_weights,
                              const char *function) {
    planar_job job = cut_image(c);
    job.offsets =
        memory_allocate_array(thread, (size_t)weight_rows(c), sizeof(ptrdiff_t), function);
    if (!job.offsets) return thread->error;
    list_offsets(&job);
    const block_plan plan = {.c = c,
                             .work = correlate_rectangle,
                             .context = &job,
                             .workers = correlation_workers(c),
                             .blocks = c->images * job.blocks_down * job.blocks_across,
                             .slices = 1,
                             .scratch_bytes = (size_t)(job.planes_size + 2 * job.line_size) *
                                              dtype_size(c->dtype),
                             .sums = for_weights ? c->weights : NULL,
                             .sum_count = weight_rows(c) * c->outputs};
    const tn_status status = run_blocks(thread, &plan, function);
    memory_free(thread, job.offsets);
    return status;
}
