#include "runtime/engines/correlation/winograd_tiles.h"

#include <string.h>

#include "runtime/base/pool.h"

enum { FILTER_TASK_ROWS = 4 };

/* Where a tile's first result lies. */
typedef struct {
    int64_t image, row, column;
} tile_place;

static tile_place place_of(const correlation *c, int64_t tile) {
    const int64_t down = divide_up(c->down.count, 2), across = divide_up(c->across.count, 2);
    return (tile_place){tile / across / down, tile / across % down * 2, tile % across * 2};
}

static void step_right(const correlation *c, tile_place *p, int64_t tiles) {
    if ((p->column += 2 * tiles) < c->across.count) return;
    p->column = 0;
    if ((p->row += 2) < c->down.count) return;
    p->row = 0;
    p->image++;
}

static void find_pixels(const correlation *c, tile_place p, const float *zeros, winograd_tile *t) {
    const int64_t top = p.row - c->down.padding, left = p.column - c->across.padding;
    const int64_t height = c->down.size, width = c->across.size, channels = c->inputs;
    const float *image = (const float *)c->x + p.image * height * width * channels;
    const bool is_inside = left >= 0 && left + 4 <= width;
    for (int64_t i = 0; i < 4; i++) {
        const float **x = t->x + 4 * i;
        const float *row =
            top + i >= 0 && top + i < height ? image + (top + i) * width * channels : NULL;
        if (row && is_inside) {
            x[0] = row + left * channels;
            x[1] = x[0] + channels, x[2] = x[1] + channels, x[3] = x[2] + channels;
        } else {
            for (int64_t j = 0; j < 4; j++)
                x[j] =
                    row && left + j >= 0 && left + j < width ? row + (left + j) * channels : zeros;
        }
    }
}

/* Whether a tile and the one to its left lie wholly in the image, and so do their results. */
static bool follows_inner_tile(const correlation *c, tile_place p) {
    const int64_t top = p.row - c->down.padding, left = p.column - c->across.padding;
    return top >= 0 && top + 4 <= c->down.size && left >= 2 && left + 4 <= c->across.size &&
           p.column > 0 && p.column + 1 < c->across.count && p.row + 1 < c->down.count;
}

void list_tiles(const correlation *c, interval range, float *zeros, bool reads_results,
                winograd_tile *tiles) {
    const int64_t *strides = c->y_strides;
    tile_place p = place_of(c, range.first);
    for (winograd_tile *t = tiles; t < tiles + (range.end - range.first);
         t++, step_right(c, &p, 1)) {
        if (t > tiles && follows_inner_tile(c, p)) {
            for (int j = 0; j < 16; j++) t->x[j] = t[-1].x[j] + 2 * c->inputs;
            for (int j = 0; j < 4; j++) t->y[j] = t[-1].y[j] + 2 * strides[2];
            continue;
        }
        find_pixels(c, p, zeros, t);
        float *y =
            (float *)c->y + p.image * strides[0] + p.row * strides[1] + p.column * strides[2];
        float *absent = reads_results ? zeros : y;
        const bool has_right = p.column + 1 < c->across.count,
                   has_lower = p.row + 1 < c->down.count;
        t->y[0] = y;
        t->y[1] = has_right ? y + strides[2] : absent;
        t->y[2] = has_lower ? y + strides[1] : absent;
        t->y[3] = has_right && has_lower ? y + strides[1] + strides[2] : absent;
    }
}

void clear_spare_rows(const winograd_block *x) {
    for (int64_t plane = 0; x->count % (2 * TILE_STEP) && plane < WINOGRAD_PLANES; plane++)
        memset(x->planes + plane * x->plane_stride + x->count * x->row_stride, 0,
               WINOGRAD_SPARE_ROWS * (size_t)x->row_stride * sizeof(float));
}

void *share_planes(thread_state *thread, const correlation *c, winograd_block *x, winograd_block *y,
                   const char *function) {
    *x = lay_out_planes(tile_count(c), c->inputs, conflict_free_stride(c->inputs));
    *y = lay_out_planes(tile_count(c), c->outputs, conflict_free_stride(c->outputs));
    const size_t planes = planes_bytes(x) + planes_bytes(y);
    char *memory =
        memory_allocate(thread, planes + (size_t)x->count * sizeof(winograd_tile), function);
    if (!memory) return NULL;
    x->planes = (float *)memory;
    y->planes = (float *)(memory + planes_bytes(x));
    x->tiles = y->tiles = (winograd_tile *)(memory + planes);
    return memory;
}

typedef struct {
    const correlation *c;
    const winograd_block *x, *y;
    float *zeros;
    int64_t shares;
} spreading_job;

/* One further task clears the spare rows. */
static void spreading_task(void *context, int64_t task, int worker) {
    (void)worker;
    const spreading_job *job = context;
    const correlation *c = job->c;
    if (task == job->shares) {
        clear_spare_rows(job->x);
        return;
    }
    const interval tiles = share_of(tile_count(c), job->shares, task);
    const winograd_block x = part_of_planes(*job->x, tiles, (interval){0, c->inputs});
    list_tiles(c, tiles, job->zeros, job->y, x.tiles);
    convolution_slots[TN_F32].winograd.spread_pixels(&x);
    if (!job->y) return;
    const winograd_block y = part_of_planes(*job->y, tiles, (interval){0, c->outputs});
    convolution_slots[TN_F32].winograd.spread_results(&y);
}

void spread_shared(const correlation *c, const winograd_block *x, const winograd_block *y,
                   float *zeros, int workers) {
    spreading_job job = {c, x, y, zeros, least(x->count, 2 * (int64_t)workers - !y)};
    pool_run((int)least(workers, job.shares + !y), job.shares + !y, spreading_task, &job);
}

/* Consecutive pixels go to the epilogue in one call. */
void finish_tiles(const correlation *c, interval range, interval channels, int worker) {
    interval run = {0, 0};
    tile_place p = place_of(c, range.first);
    for (int64_t tile = range.first; tile < range.end;) {
        const int64_t columns = least(2 * (range.end - tile), c->across.count - p.column);
        for (int64_t row = p.row; row < least(p.row + 2, c->down.count); row++) {
            const int64_t first = (p.image * c->down.count + row) * c->across.count + p.column;
            if (first != run.end) {
                finish_pixels(c, run, channels, worker);
                run.first = first;
            }
            run.end = first + columns;
        }
        tile += divide_up(columns, 2);
        step_right(c, &p, divide_up(columns, 2));
    }
    finish_pixels(c, run, channels, worker);
}

typedef struct {
    filter_kernel *kernel;
    winograd_weights weights;
} filter_job;

static void filter_task(void *context, int64_t task, int worker) {
    const filter_job *job = context;
    winograd_weights weights = job->weights;
    if (weights.peaks) weights.peaks += worker * round_up(weights.outputs, WEIGHT_PANEL);
    const int64_t first = task * FILTER_TASK_ROWS;
    job->kernel(&weights, first, least(first + FILTER_TASK_ROWS, job->weights.inputs));
}

int filter_workers(const winograd_weights *weights) {
    return pool_workers((double)(weights->inputs * weights->outputs) * 2 * WINOGRAD_PLANES);
}

void for_all_filters(filter_kernel *kernel, winograd_weights weights, int workers) {
    pool_run(workers, divide_up(weights.inputs, FILTER_TASK_ROWS), filter_task,
             &(filter_job){kernel, weights});
}
