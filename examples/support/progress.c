#include "progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { CELLS = 30, LINE_WIDTH = CELLS + sizeof "[] 100%" - 1 };

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

progress_bar progress_begin(int64_t total) {
    return (progress_bar){
        .visible = isatty(STDOUT_FILENO), .total = total, .percent = -1, .started = seconds_now()};
}

void progress_update(progress_bar *bar, int64_t done) {
    int percent = (int)(100 * done / bar->total);
    if (!bar->visible || percent == bar->percent) return;
    bar->percent = percent;
    fputs("\r[", stdout);
    for (int cell = 0; cell < CELLS; cell++) putchar(cell < percent * CELLS / 100 ? '#' : '.');
    printf("] %3d%%", percent);
    fflush(stdout);
}

double progress_end(const progress_bar *bar) {
    if (bar->visible) {
        printf("\r%*s\r", LINE_WIDTH, "");
        fflush(stdout);
    }
    return seconds_now() - bar->started;
}
