#include "runtime/benchmark/roofline.h"

#include <math.h>
#include <string.h>

#include "kernels/kernels.h"
#include "runtime/base/memory.h"
#include "runtime/base/pool.h"
#include "runtime/benchmark/timing.h"

enum { ROUNDS = 10000, STREAMED_BYTES = 1 << 20 };

/* No cache is this large, so more traffic takes longer in proportion. */
#define MOST_PROBED_BYTES 0x1p29

typedef struct {
    traffic each; /* the first thread's. With no blocks, the multiply-adds run instead */
    int threads;
    int64_t count;
} experiment;

static void run_share(void *context, int64_t share, int worker) {
    (void)worker;
    const experiment *e = context;
    const probe_kernels *loops = &probe_slots[TN_F32];
    traffic own = e->each;
    if (!own.to) {
        for (int64_t i = 0; i < e->count; i++) loops->multiply_add(ROUNDS);
        return;
    }
    own.from += (size_t)share * own.read_blocks * PROBE_BLOCK;
    own.to += (size_t)share * own.written_blocks * PROBE_BLOCK;
    for (int64_t i = 0; i < e->count; i++) loops->move(&own);
    finish_streaming();
}

static tn_status run_experiment(void *context, int64_t count) {
    experiment *e = context;
    e->count = count;
    pool_run(e->threads, e->threads, run_share, e);
    return TN_OK;
}

static double best_time(experiment *e, double seconds) {
    tn_timing timing;
    (void)time_batches(run_experiment, e, seconds, &timing);
    return timing.best_ns;
}

/* Adds to `time`, unless there are too few bytes to measure. */
static tn_status add_memory_time(double read, double written, int threads, double seconds,
                                 double *time) {
    const size_t granule = (size_t)threads * PROBE_BLOCK;
    if (read + written < 4 * (double)granule) return TN_OK;
    const double scale = fmin(1, MOST_PROBED_BYTES / (read + written)) / (double)granule;
    experiment e = {.each = {.read_blocks = (size_t)(read * scale),
                             .written_blocks = (size_t)(written * scale)},
                    .threads = threads};
    const size_t bytes = (e.each.read_blocks + e.each.written_blocks) * granule;
    thread_state *thread = current_thread();
    char *buffer = memory_allocate(thread, bytes, "benchmark");
    if (!buffer) return TN_ERROR_MEMORY;
    memset(buffer, 1, bytes);
    e.each.to = buffer;
    e.each.from = buffer + e.each.written_blocks * granule;
    const int variants = written >= STREAMED_BYTES ? 4 : 2;
    double best = INFINITY;
    for (int variant = 0; variant < variants; variant++) {
        e.each.interleaved = variant & 1;
        e.each.streaming = variant & 2;
        best = fmin(best, best_time(&e, seconds / variants));
    }
    memory_free(thread, buffer);
    *time += best * (read + written) / (double)bytes;
    return TN_OK;
}

/* A vector holds half as many f64. */
static double arithmetic_time(const tn_benchmark_options *work) {
    const double flops = work->f32_flops + 2 * work->f64_flops;
    if (flops == 0) return 0;
    experiment e = {.threads = work->threads};
    const double probed = (double)ROUNDS * probe_slots[TN_F32].flops_per_round * e.threads;
    return flops / probed * best_time(&e, work->seconds / 2);
}

tn_status measure_roofline(const tn_benchmark_options *work, tn_timing *timing) {
    double memory = 0;
    if (add_memory_time(work->read_bytes, work->written_bytes, work->threads, work->seconds,
                        &memory) ||
        add_memory_time(work->first_pass_bytes, 0, work->threads, work->seconds / 2, &memory))
        return TN_ERROR_MEMORY;
    const double arithmetic = arithmetic_time(work);
    timing->roofline_ns = fmax(memory, arithmetic);
    timing->bound_by_arithmetic = arithmetic > memory;
    return TN_OK;
}
