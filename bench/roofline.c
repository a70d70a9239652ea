#include "roofline.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "probe.h"
#include "timing.h"

/* Only those of the ISAs that were built are defined. */
extern const probe probe_portable __attribute__((weak)), probe_neon __attribute__((weak)),
    probe_avx2 __attribute__((weak)), probe_avx512 __attribute__((weak));

enum { ROUNDS = 10000, STREAMED_BYTES = 1 << 20 };

typedef struct {
    const probe *loops;
    traffic whole; /* with no blocks, the multiply-adds run instead */
    int threads;
} experiment;

typedef struct {
    const experiment *e;
    int index;
    long count;
    double time;
    volatile double sink;
} share;

static const probe *current_probe(void) {
    const char *isa = tn_isa();
    return !strcmp(isa, "avx512") ? &probe_avx512
           : !strcmp(isa, "avx2") ? &probe_avx2
           : !strcmp(isa, "neon") ? &probe_neon
                                  : &probe_portable;
}

static void *run_share(void *context) {
    share *s = context;
    traffic part = s->e->whole;
    const bool moves = part.read_blocks || part.written_blocks;
    part.read_blocks /= (size_t)s->e->threads;
    part.written_blocks /= (size_t)s->e->threads;
    part.from += (size_t)s->index * part.read_blocks * PROBE_BLOCK;
    part.to += (size_t)s->index * part.written_blocks * PROBE_BLOCK;
    const double start = nanoseconds();
    for (long i = 0; i < s->count; i++)
        s->sink = moves ? (double)s->e->loops->move(&part) : s->e->loops->multiply_add(ROUNDS);
    s->time = nanoseconds() - start;
    return NULL;
}

/* The time of the slowest thread. */
static double run_experiment(void *context, long count) {
    const experiment *e = context;
    share shares[TN_MAX_THREADS];
    pthread_t threads[TN_MAX_THREADS];
    bool started[TN_MAX_THREADS];
    for (int i = e->threads - 1; i >= 0; i--) {
        shares[i] = (share){.e = e, .index = i, .count = count};
        started[i] = i > 0 && pthread_create(&threads[i], NULL, run_share, &shares[i]) == 0;
        if (!started[i]) run_share(&shares[i]);
    }
    double slowest = 0;
    for (int i = 0; i < e->threads; i++) {
        if (started[i]) pthread_join(threads[i], NULL);
        slowest = fmax(slowest, shares[i].time);
    }
    return slowest;
}

static double memory_time(double read_bytes, double written_bytes, double seconds) {
    experiment e = {.loops = current_probe(), .threads = tn_threads()};
    const size_t granule = (size_t)e.threads * PROBE_BLOCK;
    e.whole.read_blocks = (size_t)read_bytes / granule * (size_t)e.threads;
    e.whole.written_blocks = (size_t)written_bytes / granule * (size_t)e.threads;
    const size_t bytes = (e.whole.read_blocks + e.whole.written_blocks) * PROBE_BLOCK;
    if (bytes < 4 * granule) return 0;
    /* From Tenon, for the same alignment and page size as the trial's tensors. */
    tn_tensor *buffer = tn_full(TN_U8, TN_SHAPE((int64_t)bytes), 1);
    if (!buffer) {
        tn_error_clear();
        return 0;
    }
    e.whole.to = tn_mutable_data(buffer);
    e.whole.from = e.whole.to + e.whole.written_blocks * PROBE_BLOCK;
    const int variants = written_bytes >= STREAMED_BYTES ? 4 : 2;
    double best = INFINITY;
    for (int variant = 0; variant < variants; variant++) {
        e.whole.interleaved = variant & 1;
        e.whole.streaming = variant & 2;
        best = fmin(best, measure(run_experiment, &e, seconds / variants).best);
    }
    tn_release(buffer);
    return best * (read_bytes + written_bytes) / (double)bytes;
}

static double arithmetic_time(const trial *t, double seconds) {
    const bool is_double = t->dtype == TN_F64 || t->dtype == TN_C128;
    if (t->flops == 0 || t->dtype < TN_F16 || t->dtype > TN_C128) return 0;
    experiment e = {.loops = current_probe(), .threads = tn_threads()};
    const double flops =
        (double)ROUNDS * e.loops->flops_per_round * e.threads / (is_double ? 2 : 1);
    return t->flops / flops * measure(run_experiment, &e, seconds).best;
}

roofline measure_roofline(const trial *t, double seconds) {
    const double memory = memory_time(t->read_bytes, t->written_bytes, seconds) +
                          memory_time(t->survey_bytes, 0, seconds / 2);
    const double arithmetic = arithmetic_time(t, seconds / 2);
    return (roofline){fmax(memory, arithmetic), arithmetic > memory};
}
