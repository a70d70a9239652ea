/* Products with packed weights. A tile of the result is summed in f32, over all of K. An element is
 * summed alike in any tile, so the tiles may suit the thread count. The rows of all tiles are
 * numbered in one sequence, tile after tile, and each task takes an equal share of it. */
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/packed_weights.h"
#include "runtime/engines/staging.h"

enum {
    MOST_TILE_ROWS = 192,
    FEW_ROWS_COLUMNS = MOST_TILE_ROWS * MANY_ROWS_COLUMNS / MOST_FEW_PACKED_ROWS, /* at most */
    SUM_BYTES = MOST_TILE_ROWS * MANY_ROWS_COLUMNS * sizeof(float),
    ROW_STEP = 6,        /* of the kernels for many rows */
    DECODED_PANELS = 16, /* at a time, for the transposed product */
    DECODED_BYTES = DECODED_PANELS * PACKED_COLUMNS * MANY_ROWS_COLUMNS * sizeof(float),
};

typedef struct {
    const packed_product *job;
    bool has_few_rows, pairs_bf16;
    int64_t sum_stride;                                               /* in scratch memory */
    int64_t n, tile_rows, tile_columns, tiles_across, quantized_rows; /* the last in one task */
    int64_t tasks;
    activation_block *blocks; /* NULL unless A is quantized */
    row_outliers *outliers;
    char *scratch;
    size_t scratch_bytes; /* for each worker */
} plan;

static void quantize_rows(void *context, int64_t task, int worker) {
    (void)worker;
    const plan *p = context;
    const packed_weights *w = &p->job->weights;
    const int64_t end = least(p->job->m, (task + 1) * p->quantized_rows);
    for (int64_t row = task * p->quantized_rows; row < end; row++)
        w->format->quantize_row(p->blocks + row * w->blocks, p->outliers + row,
                                p->job->a + row * w->in, (size_t)w->in);
}

/* Many rows by exact weights write each sum just once for each block of K. */
static bool starts_from_a_row(const plan *p) {
    return !p->has_few_rows && !p->blocks && !p->job->is_transposed;
}

static void sum_tile(const plan *p, const result_block *tile, matrix sums, char *scratch) {
    const packed_weights *w = &p->job->weights;
    _Alignas(LINE_BYTES) float own_row[MANY_ROWS_COLUMNS];
    float *start = starts_from_a_row(p) ? own_row : sums.data;
    const size_t row_bytes = (size_t)p->sum_stride * sizeof *start;
    memset(start, 0, row_bytes);
    if (p->job->bias)
        memcpy(start, p->job->bias + tile->first_column, (size_t)tile->columns * sizeof *start);
    for (int64_t row = 1; start != own_row && row < tile->rows; row++)
        memcpy(start + row * p->sum_stride, start, row_bytes);
    const panel_product product = {
        .m = (size_t)tile->rows,
        .k = (size_t)w->in,
        .panels = (size_t)divide_up(tile->columns, PACKED_COLUMNS),
        .panel_bytes = w->panel_bytes,
        .sum_stride = (size_t)sums.row_stride,
        .a = p->blocks ? (const void *)(p->blocks + tile->first_row * w->blocks)
                       : p->job->a + tile->first_row * w->in,
        .outliers = p->blocks ? p->outliers + tile->first_row : NULL,
        .b = w->data + (size_t)(tile->first_column / PACKED_COLUMNS) * w->panel_bytes,
        .sums = sums.data,
        .start = start,
        .pair_scratch = p->pairs_bf16 ? scratch + PANEL_SCRATCH_BYTES : NULL};
    (p->has_few_rows ? w->format->few_rows : w->format->many_rows)(&product, scratch);
}

/* The tile's columns are rows of the weights. Those are decoded and transposed, some panels at a
 * time, for GEMM. It is told of a large whole product, so that it adds in one order for any M. */
static void sum_transposed_tile(const plan *p, const result_block *tile, matrix sums,
                                char *scratch) {
    const packed_weights *w = &p->job->weights;
    const int64_t block_rows = (int64_t)w->format->block_rows;
    const char *blocks =
        w->data + (size_t)(tile->first_column / block_rows) * w->format->block_bytes;
    float *b = (float *)scratch;
    _Alignas(LINE_BYTES) float values[MANY_ROWS_COLUMNS * PACKED_COLUMNS];
    for (int64_t first = 0; first < w->panels; first += DECODED_PANELS) {
        for (int64_t i = 0; i < least(DECODED_PANELS, w->panels - first); i++) {
            w->format->decode(values, blocks + (size_t)(first + i) * w->panel_bytes,
                              (size_t)divide_up(tile->columns, block_rows));
            copy_slots[TN_F32].tile(
                &(matrix){b + i * PACKED_COLUMNS * MANY_ROWS_COLUMNS, MANY_ROWS_COLUMNS, 1},
                &(matrix){values, 1, PACKED_COLUMNS}, PACKED_COLUMNS, (size_t)tile->columns);
        }
        const int64_t deep = first * PACKED_COLUMNS;
        const matrix_product product = {
            .m = (size_t)tile->rows,
            .n = (size_t)tile->columns,
            .k = (size_t)least((int64_t)DECODED_PANELS * PACKED_COLUMNS, w->out - deep),
            .a = {(float *)p->job->a + tile->first_row * w->out + deep, w->out, 1},
            .b = {b, MANY_ROWS_COLUMNS, 1},
            .c = sums,
            .accumulate = first > 0,
            .whole_m = MOST_TILE_ROWS,
            .whole_n = MANY_ROWS_COLUMNS};
        matmul_slots[TN_F32].multiply(&product, scratch + DECODED_BYTES);
    }
}

static void run_tile(const plan *p, result_block tile, int worker) {
    const packed_product *job = p->job;
    char *scratch = p->scratch + (size_t)worker * p->scratch_bytes;
    const matrix c = {element_at(job->c, tile.first_row * p->n + tile.first_column), p->n, 1};
    const bool is_direct =
        starts_from_a_row(p) && job->c->dtype == TN_F32 && tile.columns == MANY_ROWS_COLUMNS;
    const matrix sums = is_direct ? c : (matrix){scratch, p->sum_stride, 1};
    (job->is_transposed ? sum_transposed_tile : sum_tile)(p, &tile, sums, scratch + SUM_BYTES);
    matmul_slots[TN_F32].unify_nans(&sums, (size_t)tile.rows, (size_t)tile.columns);
    const staging narrowing = staging_out(job->c->dtype);
    if (!is_direct) stage_out(&narrowing, &c, &sums, (size_t)tile.rows, (size_t)tile.columns);
    if (job->epilogue) job->epilogue(job->epilogue_context, &tile, worker);
}

/* The rest of a tile, from the row at this `position` in the sequence. */
static result_block rest_of_tile(const plan *p, int64_t position) {
    const int64_t top = position / (p->tile_rows * p->tiles_across) * p->tile_rows;
    const int64_t rows = least(p->tile_rows, p->job->m - top);
    position -= top * p->tiles_across;
    const int64_t left = position / rows * p->tile_columns;
    return (result_block){0, top + position % rows, rows - position % rows, left,
                          least(p->tile_columns, p->n - left)};
}

static int64_t share_start(const plan *p, int64_t task) {
    const int64_t all = p->job->m * p->tiles_across;
    if (task == 0 || task == p->tasks) return task ? all : 0;
    const int64_t even = all / p->tasks * task + all % p->tasks * task / p->tasks;
    return even - rest_of_tile(p, even).first_row % ROW_STEP;
}

static void run_task(void *context, int64_t task, int worker) {
    const plan *p = context;
    for (int64_t next = share_start(p, task), end = share_start(p, task + 1); next < end;) {
        result_block tile = rest_of_tile(p, next);
        tile.rows = least(tile.rows, end - next);
        run_tile(p, tile, worker);
        next += tile.rows;
    }
}

/* Few rows take wide tiles, for the sake of long streams. With many rows, tiles get narrower until
 * each worker has one, so that it decodes few weights. An epilogue is slow on short rows, so with
 * one they get narrower only if there are too few rows to share. */
static void choose_tiles(plan *p, int64_t workers) {
    const int64_t m = p->job->m;
    const int64_t down = divide_up(m, MOST_TILE_ROWS);
    p->tile_rows = round_up(divide_up(m, down), 2 * (int64_t)ROW_STEP);
    p->tile_columns = MANY_ROWS_COLUMNS;
    if (p->has_few_rows) {
        const int64_t across = round_up(divide_up(p->n, FEW_ROWS_COLUMNS), workers);
        p->tile_columns = round_up(divide_up(p->n, across), PACKED_COLUMNS);
    }
    p->sum_stride = p->tile_columns;
    const int64_t parts = most(m / tuned_pack_least_tile_rows, 1);
    while (!p->has_few_rows && !p->job->is_transposed &&
           p->tile_columns > (int64_t)tuned_finest_tile_columns &&
           (p->job->epilogue ? parts : down) * divide_up(p->n, p->tile_columns) < workers)
        p->tile_columns /= 2;
    p->tiles_across = divide_up(p->n, p->tile_columns);
    const int64_t tiles = divide_up(m, p->tile_rows) * p->tiles_across;
    p->tasks = p->has_few_rows ? tiles
               : workers == 1  ? 1
                               : least(most(tiles / workers, 1) * workers, p->tiles_across * parts);
}

tn_status run_packed_product(thread_state *thread, const packed_product *job,
                             const char *function) {
    const packed_weights *w = &job->weights;
    const bool quantizes = w->format->quantize_row && !job->is_transposed;
    plan p = {.job = job, .n = job->is_transposed ? w->in : w->out};
    p.has_few_rows =
        !job->is_transposed &&
        (size_t)job->m <= (quantizes ? tuned_pack_quantized_few_rows : tuned_pack_exact_few_rows);
    p.scratch_bytes = SUM_BYTES + (job->is_transposed ? DECODED_BYTES + PRODUCT_SCRATCH_BYTES
                                                      : PANEL_SCRATCH_BYTES);
    p.pairs_bf16 = tuned_bf16_dots && !job->is_transposed && job->c->dtype == TN_BF16 &&
                   w->format == &weight_formats[WEIGHTS_BF16];
    if (p.pairs_bf16) p.scratch_bytes += PRODUCT_SCRATCH_BYTES;
    /* Reading a weight takes about as long as five rows' products with it. */
    int workers =
        pool_workers((double)(w->in * w->out) * (double)(job->m + 5) * (quantizes ? 0.1 : 0.2));
    choose_tiles(&p, workers);
    workers = (int)least(workers, p.tasks);
    const size_t all_scratch = (size_t)workers * p.scratch_bytes;
    const size_t row_bytes = sizeof *p.outliers + (size_t)w->blocks * sizeof *p.blocks;
    p.scratch = memory_allocate(thread, all_scratch + (quantizes ? (size_t)job->m * row_bytes : 0),
                                function);
    if (!p.scratch) return TN_ERROR_MEMORY;
    if (quantizes) {
        p.outliers = (row_outliers *)(p.scratch + all_scratch);
        p.blocks = (activation_block *)(p.outliers + job->m);
        const int quantizers = pool_workers((double)(job->m * w->in) * 3);
        p.quantized_rows =
            pool_task_items(job->m, quantizers, divide_up(tuned_pack_quantized_per_task, w->in));
        pool_run(quantizers, divide_up(job->m, p.quantized_rows), quantize_rows, &p);
    }
    pool_run(workers, p.tasks, run_task, &p);
    memory_free(thread, p.scratch);
    return TN_OK;
}
