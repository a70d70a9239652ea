/* An earlier run to compare with, from the tsv or json that the tool wrote. */
#ifndef BENCH_SAVED_RUN_H
#define BENCH_SAVED_RUN_H

#include <stddef.h>

typedef struct {
    char *name;
    long threads;
    double best_ns;
} saved_row;

/* All zeros is no run. */
typedef struct {
    saved_row *rows;
    size_t count;
} saved_run;

/* Exits with a usage error if the file cannot be read, or has no rows. */
saved_run read_saved_run(const char *path);
void free_saved_run(saved_run *run);

/* The best time of that row, or infinity if the run lacks it. */
double saved_time(const saved_run *run, const char *name, int threads);

#endif
