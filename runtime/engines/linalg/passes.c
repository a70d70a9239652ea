#include "runtime/engines/linalg/passes.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"

enum { MOST_BANDS = 64 };

typedef struct {
    const solver *s;
    void (*kernel)(const reduction_pass *);
    reduction_pass whole;
    matrix sums;
    size_t band_rows;
} pass_job;

static int64_t count_bands(int64_t rows) {
    return most(least(rows / tuned_linalg_least_pass_rows, MOST_BANDS), 1);
}

matrix take_sums(const solver *s, arena *scratch, int64_t rows, int64_t columns) {
    return take_padded(s, scratch, count_bands(rows), columns);
}

static void run_band(void *context, int64_t task, int worker) {
    (void)worker;
    const pass_job *job = context;
    reduction_pass band = job->whole;
    band.first += (size_t)task * job->band_rows;
    if (band.first + job->band_rows < band.end) band.end = band.first + job->band_rows;
    band.sums = address_of(job->s, job->sums, task, 0);
    zero_block(job->s, dense_matrix(band.sums, 0), 1, round_up((int64_t)band.columns, ROW_PADDING));
    job->kernel(&band);
}

void run_reduction_pass(const solver *s, void (*kernel)(const reduction_pass *),
                        reduction_pass pass, matrix sums) {
    const int64_t rows = (int64_t)(pass.end - pass.first);
    const int64_t bands = count_bands(rows);
    pass_job job = {s, kernel, pass, sums, (size_t)round_up(divide_up(rows, bands), PASS_ROWS)};
    /* Rows that one core's L2 holds would only move between the cores. */
    const double elements = (double)rows * (double)least(rows, (int64_t)pass.columns);
    run_solver_tasks(s, elements * (double)s->size > (double)tuned_l2_bytes ? 2 * elements : 0,
                     bands, run_band, &job);
    for (int64_t i = 1; i < bands; i++)
        s->kernels->add_multiple(sums.data, 1, address_of(s, sums, i, 0), pass.columns);
}
