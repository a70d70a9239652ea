/* Times the reference workloads on one thread, and prints `workload tenon threads ns` rows. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "workload.h"

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_batch(const workload *w, bench_state *s, long count) {
    double start = nanoseconds();
    for (long i = 0; i < count; i++) w->step(s);
    return (nanoseconds() - start) / (double)count;
}

/* The best of seven batches of about 20 ms, after a warm-up. */
static double measure(const workload *w) {
    tn_scope scope = tn_scope_begin();
    bench_state s = {.rng = tn_rng_from_seed(0)};
    w->prepare(&s);
    time_batch(w, &s, 3);
    long count = 1 + (long)(2e7 / time_batch(w, &s, 3));
    double best = time_batch(w, &s, count);
    for (int i = 1; i < 7; i++) {
        double time = time_batch(w, &s, count);
        if (time < best) best = time;
    }
    tn_optimizer_free(s.optimizer);
    tn_scope_end(scope);
    return best;
}

int main(int argc, char **argv) {
    tn_set_threads(1);
    for (size_t i = 0; i < training_workload_count; i++) {
        const workload *w = &training_workloads[i];
        if (argc > 1 && !strstr(w->name, argv[1])) continue;
        double time = measure(w);
        if (tn_error_code() != TN_OK) {
            (void)fprintf(stderr, "%s: %s\n", w->name, tn_error_message());
            return 1;
        }
        printf("%s\ttenon\t%d\t%.0f\n", w->name, tn_threads(), time);
    }
    return 0;
}
