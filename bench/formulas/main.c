/* tenon-formulas times whole programs, each run in one fused scope, and prints a row for each: its
 * name, "tenon", the threads, the least nanoseconds, and a checksum that the peer must match. */
#include <math.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/prediction.h"
#include "examples/support/options.h"
#include "examples/support/progress.h"
#include "workload.h"

enum { FEWEST_RUNS = 4 };

static double least_seconds = 1;
static bool is_eager, shows_memory;
static int cores; /* to predict for, instead of timing */

tn_tensor *hashed(uint32_t seed, tn_shape shape, float low, float high) {
    tn_tensor *x = tn_empty(TN_F32, shape);
    float *values = tn_mutable_data(x);
    for (int64_t i = 0, count = values ? tn_elements_of(x) : 0; i < count; i++) {
        uint32_t hash = (uint32_t)i * 2654435761U + seed * 40503U;
        hash = (hash ^ hash >> 16) * 0x85ebca6bU;
        hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
        hash ^= hash >> 16;
        values[i] = low + (high - low) * ((float)(hash >> 8) * 0x1p-24F);
    }
    return x;
}

/* Returns the seconds of one run. Adds its results' magnitudes to `checksum`, if there is one. */
static double run_once(const workload *w, const operands *o, double *checksum) {
    tn_tensor *out[MAX_RESULTS] = {0};
    tn_scope outer = tn_scope_begin();
    const double start = seconds_now();
    tn_scope scope = is_eager ? tn_scope_begin() : tn_scope_begin_fused();
    w->run(o, out);
    for (int i = 0; i < MAX_RESULTS; i++) tn_keep(out[i]);
    tn_scope_end(scope);
    const double seconds = seconds_now() - start;
    for (int i = 0; checksum && i < MAX_RESULTS && out[i]; i++)
        *checksum += tn_item(tn_sum(tn_abs(out[i]), TN_ALL_AXES, 0));
    tn_scope_end(outer);
    return seconds;
}

/* The checksum is of the first run, since a training step changes its operands. */
static void measure(const workload *w) {
    tn_scope scope = tn_scope_begin();
    operands o = {0};
    w->prepare(&o);
    double checksum = 0, best = run_once(w, &o, &checksum);
    tn_reset_peak_bytes();
    const double stop = seconds_now() + least_seconds;
    for (int i = 1; (i < FEWEST_RUNS || seconds_now() < stop) && tn_error_code() == TN_OK; i++)
        best = fmin(best, run_once(w, &o, NULL));
    tn_optimizer_free(o.optimizer);
    tn_scope_end(scope);
    if (tn_error_code() != TN_OK) return;
    printf("%s\ttenon\t%d\t%.0f\t%.6e\n", w->name, tn_threads(), 1e9 * best, checksum);
    fflush(stdout);
    if (shows_memory) fprintf(stderr, "%s: peak %.1f MB\n", w->name, (double)tn_peak_bytes() / 1e6);
}

typedef struct {
    const workload *workload;
    operands operands;
} prepared;

static tn_status run_step(void *context) {
    const prepared *p = context;
    run_once(p->workload, &p->operands, NULL);
    return tn_error_code();
}

static void predict(const workload *w) {
    tn_scope scope = tn_scope_begin();
    prepared p = {.workload = w};
    w->prepare(&p.operands);
    print_prediction(w->name, run_step, &p, 1, cores);
    tn_optimizer_free(p.operands.optimizer);
    tn_scope_end(scope);
}

static void measure_matching(const workload *list, const regex_t *only) {
    for (; list->name && tn_error_code() == TN_OK; list++)
        if (regexec(only, list->name, 0, NULL, 0) == 0) (cores ? predict : measure)(list);
}

int main(int argc, char **argv) {
    const char *pattern = ".";
    int threads = 0;
    const option options[] = {
        {"--only", "REGEX", "the workloads to time", .text = &pattern},
        {"--threads", "N", "0 for the library's default", .number = &threads, 0, 256},
        {"--seconds", "X", "to repeat each workload for", .real = &least_seconds, .low = 0,
         .high = 3600},
        {"--cores", "N", "predict the speedup on so many cores instead", .number = &cores, 0, 256},
        {"--eager", NULL, "use ordinary scopes", .flag = &is_eager},
        {"--memory", NULL, "print each workload's peak bytes to stderr", .flag = &shows_memory},
        {0}};
    options_parse(argc, argv, "tenon-formulas", "Times whole programs in fused scopes.", options);
    regex_t only;
    if (regcomp(&only, pattern, REG_EXTENDED | REG_NOSUB) != 0) {
        fprintf(stderr, "tenon-formulas: '%s' is no regular expression\n", pattern);
        return 2;
    }
    if (threads) tn_set_threads(threads);
    measure_matching(programs, &only);
    measure_matching(formulas, &only);
    measure_matching(simulations, &only);
    regfree(&only);
    if (tn_error_code() == TN_OK) return EXIT_SUCCESS;
    fprintf(stderr, "tenon-formulas: %s\n", tn_error_message());
    return EXIT_FAILURE;
}
