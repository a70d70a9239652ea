/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <regex.h>

#include "trial.h"

typedef enum { FORMAT_TABLE, FORMAT_TSV, FORMAT_JSON } output_format;

enum { MAX_THREAD_COUNTS = 16, EXIT_USAGE = 2 };

typedef struct {
    request request; /* without an op: the reference workloads */
    bool all_ops, all_dtypes;
    int64_t sweep_first, sweep_last, sweep_factor; /* the factor is 0 without a sweep */
    bool has_filter;
    regex_t filter;
    int threads[MAX_THREAD_COUNTS];
    int thread_counts;
    int cores; /* to predict for, or 0 */
    double seconds;
    bool roofline, list, profile;
    output_format format;
    const char *saved_run, *trace;
} options;

/* Exits after --help, and with a usage line after a bad argument. Also sets the ISA. */
void read_options(int argc, char **argv, options *o);

__attribute__((noreturn, format(printf, 1, 2))) void usage_error(const char *format, ...);

#endif
