/* A progress bar on stdout. It writes nothing unless that is a terminal, so logs stay clean. */
#ifndef EXAMPLES_PROGRESS_H
#define EXAMPLES_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool visible;
    int64_t total;
    int percent;    /* as last drawn */
    double started; /* by seconds_now */
} progress_bar;

/* On the monotonic clock. */
double seconds_now(void);

/* `total` is positive. */
progress_bar progress_begin(int64_t total);

void progress_update(progress_bar *bar, int64_t done);

/* Erases the bar, and returns the seconds since it began. */
double progress_end(const progress_bar *bar);

#endif
