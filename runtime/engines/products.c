/* The largest products go to OpenBLAS. For the others, this stages halves and complex numbers as
 * reals, and cuts the work into tiles of the result and slices of K. Each then goes to the GEMM
 * kernel, where choose_strategy (kernels/matmul/gemm.wrapping.c) picks the loops for its shape. */
#include "runtime/engines/products.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/staging.h"

enum {
    TILE_WORK = 200, /* to start on one */
    /* Halves and complex numbers are staged as reals, in square blocks of this side. Halves take
     * the same room for larger ones. */
    STAGED_SIDE = 128,
    STAGED_BLOCK_BYTES = STAGED_SIDE * STAGED_SIDE * 16,
    /* Few rows of halves take blocks of this shape, and leave B where it is. */
    STREAMED_DEPTH = 2048,
    STREAMED_COLUMNS = 2048,
    MERGED_TERMS = 8192, /* in a task that adds up slices */
    FEW_WORKERS = 4,
};

typedef struct {
    const product_batch *job;
    bool staged, streams_b, blas, has_fixed_cuts;
    bool is_large_batch;
    bool unifies_nans; /* where some number of threads would cut the products differently */
    int64_t tile_rows, tile_columns, tiles_down, tiles_across, tiles, tiles_per_task;
    int64_t slices, slice_depth;
    char *later_results; /* of the slices after the first */
    char *scratch;
    size_t scratch_bytes; /* for each worker */
} plan;

_Static_assert(sizeof(float) * MOST_HALF_ROWS * STREAMED_DEPTH <= STAGED_BLOCK_BYTES,
               "room for A, and for C");

/* Five multiplies take about one unit, and so does reading two elements. */
static double work_of(double m, double n, double k) { return k * (m * n * 0.2 + (m + n) * 0.5); }

/* A deep product with a small result has few tiles, and they would all read the same large operand.
 * It is cut along K as well, into slices whose results are added in order. Slices across the rows
 * of B may be thin; along rows they must leave runs that are worth prefetching. The deeper a slice,
 * the less its result costs beside it, and the more of those there may be. */
static int64_t count_slices(const matrix_product *p, double work) {
    const size_t least_k = tuned_slice_least_k * (p->b.column_stride == 1 && p->n > 4 ? 1 : 16);
    size_t slices = 1;
    for (size_t more = 2; more <= TN_MAX_THREADS; slices = more, more *= 2) {
        const size_t room = tuned_slices_most_elements * (p->k / more >= 4 * least_k ? 8 : 1);
        if (p->k / more < least_k || p->m * p->n > room / more ||
            work < (double)(more * WORK_PER_THREAD * (more > 16 ? 4 : 1)))
            break;
    }
    return (int64_t)slices;
}

static size_t result_bytes(const product_batch *job) {
    return job->first.m * job->first.n * dtype_size(job->dtype);
}

static void narrow_to_slice(const plan *p, matrix_product *t, int64_t slice) {
    const size_t size = dtype_size(p->job->dtype);
    const int64_t deep = slice * p->slice_depth;
    t->a = submatrix(t->a, 0, deep, size);
    t->b = submatrix(t->b, deep, 0, size);
    t->k = (size_t)least(p->slice_depth, (int64_t)t->k - deep);
    if (slice == 0) return;
    t->c.data = p->later_results + (size_t)(slice - 1) * result_bytes(p->job);
    t->bias = NULL;
}

static void conclude(const product_batch *job, result_block block, int worker) {
    if (job->epilogue) job->epilogue(job->epilogue_context, &block, worker);
}

/* A merge takes whole rows, or a part of one. */
static int64_t merged_elements(const plan *p) { return most(MERGED_TERMS / p->slices, 256); }
static int64_t merged_rows(const plan *p) {
    return most(merged_elements(p) / (int64_t)p->job->first.n, 1);
}
static int64_t merges_across(const plan *p) {
    return divide_up((int64_t)p->job->first.n, merged_elements(p));
}

static void merge_slices(void *context, int64_t task, int worker) {
    const plan *p = context;
    const matrix_product *whole = &p->job->first;
    result_block block = {.first_row = task / merges_across(p) * merged_rows(p),
                          .first_column = task % merges_across(p) * merged_elements(p)};
    block.rows = least(merged_rows(p), (int64_t)whole->m - block.first_row);
    block.columns = least(merged_elements(p), (int64_t)whole->n - block.first_column);
    const size_t offset = ((size_t)block.first_row * whole->n + (size_t)block.first_column) *
                          dtype_size(p->job->dtype);
    char *sums = (char *)whole->c.data + offset;
    for (size_t slice = 1; slice < (size_t)p->slices; slice++)
        arithmetic_slots[p->job->dtype].add(
            &(map_run){.out = sums,
                       .in = {sums, p->later_results + (slice - 1) * result_bytes(p->job) + offset},
                       .count = (size_t)(block.rows * block.columns)});
    conclude(p->job, block, worker);
}

/* Cuts a product into about `wanted` tiles, in the grid that would finish first on as many threads.
 * Each tile packs its B, which costs as much as some more rows, and reads its A, likewise. */
static void cut_for_threads(plan *p, int64_t wanted, int workers) {
    /* With many threads, B comes from other cores' caches and costs more to pack, while loads of A
     * hide behind the arithmetic. An epilogue's loads do not, and favour wide tiles. */
    const bool are_many = workers > FEW_WORKERS;
    const int64_t packing_rows = are_many ? 16 : 6;
    const int64_t reading_columns = are_many ? (p->job->epilogue ? 64 : 6)
                                    : p->job->first.a.column_stride == 1 ? 8
                                                                         : 16;
    const int64_t m = p->tile_rows;
    const int64_t n = p->tile_columns;
    /* Many threads need finer cuts to get even shares, but only whole micro-panels are efficient.
     */
    const int64_t step = are_many && !p->job->epilogue ? (int64_t)tuned_finest_tile_columns : 64;
    int64_t best = INT64_MAX;
    for (int64_t across = 1; across <= least(wanted, divide_up(n, step)); across++) {
        const int64_t columns = least(n, round_up(divide_up(n, across), step));
        const int64_t rows = least(m, round_up(divide_up(m, wanted / across), are_many ? 2 : 12));
        const int64_t time = (rows + packing_rows) * (columns + reading_columns);
        if (time >= best) continue;
        best = time;
        p->tile_rows = rows;
        p->tile_columns = columns;
    }
}

/* A small B or a tiny A costs nothing to start on again. */
static bool suits_fixed_cuts(const matrix_product *p, size_t depth, size_t size) {
    return depth * p->n <= SMALL_MATRIX_BYTES / size ||
           depth * p->m <= (size_t)tuned_tiny_matrix_elements;
}

/* Parts of whole tiles of the kernels, so that an element meets the same instructions, and takes
 * the same NaN, on any number of threads. Rows may follow that number where the kernels go down
 * them in order, unless the last part is so short that its tiles would not be evened out. */
static void cut_at_whole_tiles(plan *p, int64_t wanted) {
    enum { ROW_STEP = 24, EVENED_ROWS = 7, FINE_PARTS = 32, LONG_PART = 1024 };
    const int64_t m = p->tile_rows;
    const int64_t n = p->tile_columns;
    const bool has_tiny_a = m * p->slice_depth <= tuned_tiny_matrix_elements;
    if (!has_tiny_a && least(m, n) > ROW_STEP) {
        if (p->job->epilogue)
            wanted *= most(m * n * 4 / (int64_t)tuned_epilogue_most_elements / wanted, 1);
        int64_t rows = round_up(divide_up(m, wanted), ROW_STEP);
        while (rows < m && m % rows && m % rows <= EVENED_ROWS) rows += ROW_STEP;
        p->tile_rows = least(m, rows);
        return;
    }
    const double work = work_of((double)m, (double)n, (double)p->slice_depth);
    int64_t parts = 1;
    while (parts < TN_MAX_THREADS && (parts < FINE_PARTS || most(m, n) >= parts * LONG_PART) &&
           work >= (double)(2 * parts * WORK_PER_THREAD) / (parts < FINE_PARTS ? 4 : 1))
        parts *= 2;
    if (has_tiny_a)
        p->tile_columns = least(n, round_up(divide_up(n, parts), 64));
    else
        p->tile_rows = least(m, round_up(divide_up(m, parts), n <= 16 ? 64 : ROW_STEP));
}

static int64_t even_side(int64_t size, int64_t longest) {
    return least(size, round_up(divide_up(size, divide_up(size, longest)), 16));
}

static int64_t staged_side(tn_dtype dtype) {
    return dtype_in(dtype, DTYPES_HALF) ? (int64_t)tuned_half_block_side : STAGED_SIDE;
}

/* Whether a staged tile's own sizes and values choose its loops, so that threads must not. */
static bool may_take_bf16_dots(tn_dtype dtype) { return dtype == TN_BF16 && tuned_bf16_dots; }

static void cut_for_staging(plan *p, int64_t products, int workers) {
    const int64_t m = p->tile_rows, n = p->tile_columns, side = staged_side(p->job->dtype);
    const int64_t fewest = products * divide_up(m, side) * divide_up(n, side);
    if (fewest % workers && fewest < 4 * (int64_t)workers && !may_take_bf16_dots(p->job->dtype))
        cut_for_threads(p, divide_up(round_up(fewest, workers), products), workers);
    if (p->tile_rows > side) p->tile_rows = even_side(p->tile_rows, side);
    if (p->tile_columns > side) p->tile_columns = even_side(p->tile_columns, side);
}

/* Long jobs get spare tiles, in case one thread is held up: the longer, the more. */
static int64_t tiles_per_worker(const plan *p, int64_t products, int workers) {
    const double tasks_each = (double)(p->tile_rows * p->tile_columns) * (double)p->slice_depth /
                              (double)tuned_task_multiplies / workers;
    if (tasks_each > (double)tuned_very_long_product_tasks) return 6;
    const bool is_uneven = products > 1 && workers % products && products % workers;
    return tasks_each > (double)tuned_long_product_tasks || is_uneven ? 2 : 1;
}

static void choose_tiles(plan *p, int64_t products, int workers) {
    const int64_t m = (int64_t)p->job->first.m;
    const int64_t n = (int64_t)p->job->first.n;
    const double depth = (double)p->slice_depth;
    p->tile_rows = m;
    p->tile_columns = n;
    if (p->blas) { /* its bits depend on the tiles, so those follow from the shape alone */
        p->tile_rows = even_side(m, most(divide_up(m, 8), (int64_t)tuned_blas_tile_side));
        p->tile_columns = even_side(n, most(divide_up(n, 8), (int64_t)tuned_blas_tile_side));
    } else if (p->streams_b) {
        const int64_t share = most(divide_up(n, divide_up(workers, products)), 128);
        p->tile_columns = even_side(n, least(round_up(share, 16), STREAMED_COLUMNS));
    } else if (p->staged) {
        cut_for_staging(p, products, workers);
    } else if (p->has_fixed_cuts) {
        const int64_t each = workers > FEW_WORKERS ? tiles_per_worker(p, products, workers) : 4;
        cut_at_whole_tiles(p, workers > 1 ? divide_up(each * workers, products) : 1);
    } else if (workers > 1 && products < (int64_t)tuned_uncut_products * (int64_t)workers) {
        cut_for_threads(p, divide_up(workers * tiles_per_worker(p, products, workers), products),
                        workers);
    }
    if (p->job->epilogue && p->unifies_nans &&
        p->slices == 1) { /* so that it finds them in cache */
        const int64_t room = (int64_t)tuned_epilogue_most_elements;
        p->tile_columns = least(p->tile_columns, round_up(most(room / p->tile_rows, 256), 256));
        p->tile_rows = even_side(p->tile_rows, most(room / p->tile_columns, 1));
    }
    p->tiles_down = p->tile_rows == m ? 1 : divide_up(m, p->tile_rows);
    p->tiles_across = p->tile_columns == n ? 1 : divide_up(n, p->tile_columns);
    p->tiles = products * p->tiles_down * p->tiles_across;
    const double tile_work =
        work_of((double)p->tile_rows, (double)p->tile_columns, depth) + TILE_WORK;
    p->tiles_per_task = 1;
    if (p->tiles == 1) return;
    const int64_t tasks =
        divide_up(p->tiles, 1 + (int64_t)((double)tuned_task_multiplies / 5 / tile_work));
    p->tiles_per_task = divide_up(p->tiles, round_up(tasks, workers));
}

static matrix_product locate_tile(const plan *p, int64_t index, result_block *block) {
    const product_batch *job = p->job;
    matrix_product t = job->first;
    const size_t size = dtype_size(job->dtype);
    int64_t top = 0;
    int64_t left = 0;
    if (p->tiles_down * p->tiles_across > 1) {
        left = index % p->tiles_across * p->tile_columns;
        top = index / p->tiles_across % p->tiles_down * p->tile_rows;
        index /= p->tiles_across * p->tiles_down;
    }
    if (p->slices > 1) {
        narrow_to_slice(p, &t, index);
        index = 0;
    }
    t.a = submatrix(t.a, top, 0, size);
    t.b = submatrix(t.b, 0, left, size);
    *block = (result_block){index, top, least(p->tile_rows, (int64_t)t.m - top), left,
                            least(p->tile_columns, (int64_t)t.n - left)};
    t.c = submatrix(t.c, index * (int64_t)t.m + top, left, size);
    for (int i = job->batch_rank - 1; index; i--) {
        const batch_axis *axis = &job->batch[i];
        const int64_t step = (i ? index % axis->size : index) * (int64_t)size;
        t.a.data = (char *)t.a.data + step * axis->a_stride;
        t.b.data = (char *)t.b.data + step * axis->b_stride;
        index = i ? index / axis->size : 0;
    }
    if (t.bias)
        t.bias = (const char *)t.bias + (size_t)left * dtype_size(computing_dtype(job->dtype));
    t.is_in_large_batch = p->is_large_batch;
    t.m = (size_t)block->rows;
    t.n = (size_t)block->columns;
    return t;
}

static staging staging_of_factor(tn_dtype dtype, bool conjugate) {
    staging how = staging_in(dtype);
    if (conjugate) how.convert = complex_slots[dtype].conjugate;
    return how;
}

/* Halves multiply as f32. So do complex numbers, as reals: a row of a is its parts in turn, against
 * each row of b followed by i times that row. */
static void multiply_staged(const plan *p, const matrix_product *t, char *scratch) {
    const product_batch *job = p->job;
    const int64_t most_depth = p->streams_b ? STREAMED_DEPTH : staged_side(job->dtype);
    const tn_dtype dtype = job->dtype;
    const size_t parts = dtype_in(dtype, DTYPES_COMPLEX) ? 2 : 1;
    const size_t size = dtype_size(computing_dtype(dtype));
    const staging a_staging = staging_of_factor(dtype, job->conjugate_a);
    const staging b_staging = staging_of_factor(dtype, job->conjugate_b);
    char *a = scratch + PRODUCT_SCRATCH_BYTES;
    char *c = a + STAGED_BLOCK_BYTES;
    char *b = c + STAGED_BLOCK_BYTES;
    /* A last tile of one column must not pass for a column-major B. */
    const ptrdiff_t width = (ptrdiff_t)(parts * t->n) + (parts * t->n == 1 && t->whole_n > 1);
    /* Packing transposes a column-major B anyway. */
    const bool keeps_columns = parts == 1 && !p->streams_b && t->b.row_stride == 1 && t->k > 1 &&
                               !may_take_bf16_dots(dtype);
    for (int64_t deep = 0; deep < (int64_t)t->k; deep += most_depth) {
        const size_t depth = (size_t)least(most_depth, (int64_t)t->k - deep);
        const matrix a_block = submatrix(t->a, 0, deep, dtype_size(dtype));
        const matrix b_block = submatrix(t->b, deep, 0, dtype_size(dtype));
        stage_in(&a_staging, &(matrix){a, (ptrdiff_t)depth, 1}, &a_block, t->m, depth);
        const matrix staged_b = keeps_columns ? (matrix){b, 1, round_up((int64_t)depth, 16) | 16}
                                              : (matrix){b, width, 1};
        if (keeps_columns) {
            const matrix to = transposed(staged_b), from = transposed(b_block);
            stage_in(&b_staging, &to, &from, t->n, depth);
        } else if (!p->streams_b) {
            stage_in(&b_staging, &staged_b, &b_block, depth, t->n);
        }
        for (size_t row = 0; parts == 2 && row < depth; row++) {
            char *own = b + 2 * row * t->n * size;
            convert_run(matmul_slots[dtype].times_i, own + t->n * size, own, t->n);
        }
        const matrix_product real = {.m = t->m,
                                     .n = parts * t->n,
                                     .k = parts * depth,
                                     .a = {a, (ptrdiff_t)(parts * depth), 1},
                                     .b = p->streams_b ? b_block : staged_b,
                                     .c = {c, width, 1},
                                     .bias = t->bias,
                                     .accumulate = deep > 0,
                                     .whole_m = t->whole_m,
                                     .whole_n = parts * t->whole_n};
        if (may_take_bf16_dots(dtype) && !p->streams_b &&
            matmul_slots[dtype].multiply_by_bf16_dots(&real, scratch))
            continue;
        matmul_slots[p->streams_b ? dtype : part_dtype(computing_dtype(dtype))].multiply(&real,
                                                                                         scratch);
    }
    matmul_slots[part_dtype(computing_dtype(dtype))].unify_nans(&(matrix){c, width, 1}, t->m,
                                                                parts * t->n);
    const staging c_staging = staging_out(dtype);
    stage_out(&c_staging, &t->c, &(matrix){c, width / (ptrdiff_t)parts, 1}, t->m, t->n);
}

static void run_tiles(void *context, int64_t task, int worker) {
    const plan *p = context;
    const tn_dtype dtype = p->job->dtype;
    char *scratch = p->scratch + (size_t)worker * p->scratch_bytes;
    const int64_t end = least((task + 1) * p->tiles_per_task, p->tiles);
    const bool whole = p->tiles_down * p->tiles_across * p->slices == 1 && !p->staged && !p->blas;
    const batch_axis last =
        p->job->batch_rank ? p->job->batch[p->job->batch_rank - 1] : (batch_axis){1, 0, 0};
    for (int64_t i = task * p->tiles_per_task, count = 1; i < end; i += count) {
        result_block block;
        const matrix_product t = locate_tile(p, i, &block);
        if (whole) count = least(end - i, i ? last.size - i % last.size : last.size);
        if (p->staged)
            multiply_staged(p, &t, scratch);
        else if (p->blas)
            blas_multiply(dtype, &t, p->job->conjugate_a, p->job->conjugate_b);
        else
            matmul_slots[dtype].multiply_batch(&t, (size_t)count, last.a_stride, last.b_stride,
                                               scratch);
        for (int64_t j = 0; (p->unifies_nans || p->job->epilogue) && j < count; j++) {
            const matrix c = submatrix(t.c, j * (int64_t)t.m, 0, dtype_size(dtype));
            if (p->unifies_nans) matmul_slots[dtype].unify_nans(&c, t.m, t.n);
            if (p->slices == 1) conclude(p->job, block, worker);
            block.matrix++;
        }
    }
}

/* Whether B, of halves, meets so few rows that widening it in registers beats staging it. */
static bool should_stream_b(const product_batch *job) {
    const matrix_product *p = &job->first;
    return dtype_in(job->dtype, DTYPES_HALF) && p->m <= tuned_half_few_rows_most &&
           (p->b.row_stride == 1 ? p->k >= 64 : p->b.column_stride == 1 && p->n >= 64);
}

/* A small product is over before a plan would be made. */
static tn_status run_unplanned(thread_state *thread, const product_batch *job,
                               const char *function) {
    void *scratch = memory_allocate(
        thread, product_scratch_bytes(&job->first, dtype_size(job->dtype)), function);
    if (!scratch) return TN_ERROR_MEMORY;
    matmul_slots[job->dtype].multiply_batch(&job->first, 1, 0, 0, scratch);
    memory_free(thread, scratch);
    conclude(job, (result_block){0, 0, (int64_t)job->first.m, 0, (int64_t)job->first.n}, 0);
    return TN_OK;
}

tn_status run_products(thread_state *thread, const product_batch *job, const char *function) {
    const matrix_product *first = &job->first;
    int64_t products = 1;
    for (int i = 0; i < job->batch_rank; i++) products *= job->batch[i].size;
    plan p;
    p.job = job;
    const size_t blas_side = dtype_in(job->dtype, DTYPES_COMPLEX) ? tuned_blas_least_complex_side
                                                                  : tuned_blas_least_side;
    p.blas = first->m >= blas_side && first->n >= blas_side && first->k >= blas_side &&
             may_use_openblas(thread) && blas_takes(job->dtype, first);
    p.staged = !p.blas && dtype_in(job->dtype, DTYPES_HALF | DTYPES_COMPLEX);

    p.streams_b = should_stream_b(job);

    const double each = work_of((double)first->m, (double)first->n, (double)first->k);
    if (products == 1 && !p.staged && each < WORK_PER_THREAD)
        return run_unplanned(thread, job, function);
    int workers = pool_workers((double)products * each);
    p.slices = products > 1 || p.staged ? 1 : count_slices(first, each);
    p.slice_depth = (int64_t)first->k;
    if (p.slices > 1) {
        p.slice_depth = round_up(divide_up(p.slice_depth, p.slices), 16);
        p.slices = divide_up((int64_t)first->k, p.slice_depth);
    }
    p.has_fixed_cuts = suits_fixed_cuts(first, (size_t)p.slice_depth, dtype_size(job->dtype));
    /* No number of threads would cut the products of a larger batch. */
    p.unifies_nans = matmul_slots[job->dtype].unify_nans && !p.blas && !p.has_fixed_cuts &&
                     products < (int64_t)tuned_uncut_products * TN_MAX_THREADS;
    const size_t elements = (first->m + first->n) * first->k + first->m * first->n;
    p.is_large_batch =
        products > 1 && (double)products * (double)elements * (double)dtype_size(job->dtype) >
                            4 * (double)tuned_l2_bytes;
    choose_tiles(&p, products * p.slices, workers);
    const int64_t tasks = p.tiles == 1 ? 1 : divide_up(p.tiles, p.tiles_per_task);
    workers = (int)least(workers, tasks);
    p.scratch_bytes = p.staged ? PRODUCT_SCRATCH_BYTES + 4 * STAGED_BLOCK_BYTES
                               : product_scratch_bytes(first, dtype_size(job->dtype));
    const size_t all_scratch = (size_t)workers * p.scratch_bytes;
    p.scratch =
        memory_allocate(thread, all_scratch + (size_t)(p.slices - 1) * result_bytes(job), function);
    if (!p.scratch) return TN_ERROR_MEMORY;
    p.later_results = p.scratch + all_scratch;
    pool_run(workers, tasks, run_tiles, &p);
    if (p.slices > 1)
        pool_run(pool_workers((double)(first->m * first->n) * (double)p.slices * 2),
                 divide_up((int64_t)first->m, merged_rows(&p)) * merges_across(&p), merge_slices,
                 &p);
    memory_free(thread, p.scratch);
    return TN_OK;
}
