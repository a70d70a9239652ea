/* Writing results. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include <yajl/yajl_gen.h>

#include "options.h"
#include "saved_run.h"

typedef struct {
    const char *name;
    int threads;
    tn_timing time;
    double bytes, flops;
    tn_scaling_prediction scaling; /* zeros without --cores */
} result;

typedef struct {
    output_format format;
    int name_width, cores;
    size_t rows;
    yajl_gen json; /* this run, so far */
    saved_run saved;
    double log_speedups;
    int speedups;
} report;

/* Exits with a usage error if the saved run cannot be read. */
void begin_report(report *r, const options *o, int name_width);
void add_result(report *r, const result *row);
void end_report(report *r);

#endif
