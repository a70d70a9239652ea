#include "report.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *read_tsv(FILE *file, const char *path) {
    json_t *rows = json_array();
    char line[4 * NAME_BYTES];
    for (int number = 1; fgets(line, sizeof line, file); number++) {
        char *rest = NULL;
        const char *name = strtok_r(line, "\t\r\n", &rest);
        const char *library = strtok_r(NULL, "\t", &rest);
        if (!name) continue;
        const long threads = library ? strtol(rest, &rest, 10) : 0;
        const double best = library ? strtod(rest, &rest) : 0;
        if (threads < 1 || !(best > 0) || rest[strspn(rest, " \r\n")])
            usage_error("%s, line %d: not a row of name, library, threads and ns", path, number);
        if (strcmp(library, "tenon") == 0)
            json_array_append_new(rows, json_pack("{ss sI sf}", "name", name, "threads",
                                                  (json_int_t)threads, "best_ns", best));
    }
    return rows;
}

/* The rows of a saved run. JSON starts with a brace, which no row's name does. */
static json_t *read_saved_run(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) usage_error("%s: %s", path, strerror(errno));
    json_t *rows = NULL;
    if (ungetc(getc(file), file) == '{') {
        json_error_t error;
        json_t *run = json_loadf(file, 0, &error);
        if (!run) usage_error("%s, line %d: %s", path, error.line, error.text);
        rows = json_incref(json_object_get(run, "rows"));
        json_decref(run);
    } else {
        rows = read_tsv(file, path);
    }
    (void)fclose(file);
    if (json_array_size(rows) == 0) usage_error("%s has no rows of Tenon's", path);
    return rows;
}

/* The saved best time over this one, or 0 if the saved run lacks the row. */
static double speedup(const report *r, const result *row) {
    double saved = INFINITY;
    for (size_t i = 0; i < json_array_size(r->saved); i++) {
        const char *name = NULL;
        int threads = 0;
        double best = 0;
        if (json_unpack(json_array_get(r->saved, i), "{ss si sF}", "name", &name, "threads",
                        &threads, "best_ns", &best))
            continue;
        if (threads == row->threads && strcmp(name, row->name) == 0) saved = fmin(saved, best);
    }
    return isfinite(saved) ? saved / row->time.best_ns : 0;
}

void begin_report(report *r, const options *o, int name_width) {
    *r = (report){
        .format = o->format, .name_width = name_width, .cores = o->cores, .rows = json_array()};
    if (o->saved_run) r->saved = read_saved_run(o->saved_run);
}

static void print_heading(const report *r) {
    printf("Tenon %s, %s\n%-*s  threads     median  spread  %14s  %11s", tn_version(), tn_isa(),
           r->name_width, "", "rate", "of roofline");
    if (r->cores) printf("  on %3d cores  serial", r->cores);
    puts(r->saved ? "  speedup" : "");
}

static void print_table_row(const report *r, const result *row, double gain) {
    static const char *const units[] = {"ns", "us", "ms", "s "};
    double time = row->time.median_ns;
    size_t unit = 0;
    for (; time >= 1000 && unit + 1 < COUNT_OF(units); unit++) time /= 1000;
    printf("%-*s  %7d  %6.*f %s  %5.1f%%", r->name_width, row->name, row->threads,
           time < 100 ? 2 : 1, time, units[unit], 100 * row->time.spread);
    if (row->bytes > 0)
        printf("  %6.1f %-7s", (row->flops > 0 ? row->flops : row->bytes) / row->time.median_ns,
               row->flops > 0 ? "GFLOP/s" : "GB/s");
    else if (gain > 0 || r->cores)
        printf("%16s", "");
    if (row->time.roofline_ns > 0)
        printf("  %3.0f%% %-6s", 100 * row->time.roofline_ns / row->time.best_ns,
               row->time.bound_by_arithmetic ? "FMA" : "memory");
    else if (gain > 0 || r->cores)
        printf("%13s", "");
    if (r->cores)
        printf("  %11.2fx  %5.1f%%", row->scaling.speedup,
               100 * row->scaling.serial_ns / row->scaling.predicted_ns);
    if (gain > 0) printf("  %6.2fx", gain);
    putchar('\n');
}

static json_t *unless_zero(double value) { return value > 0 ? json_real(value) : json_null(); }

void add_result(report *r, const result *row) {
    const double gain = speedup(r, row);
    if (gain > 0) {
        r->log_speedups += log(gain);
        r->speedups++;
    }
    if (r->format == FORMAT_TSV)
        printf("%s\ttenon\t%d\t%.0f\n", row->name, row->threads, row->time.best_ns);
    if (r->format == FORMAT_TABLE && json_array_size(r->rows) == 0) print_heading(r);
    if (r->format == FORMAT_TABLE) print_table_row(r, row, gain);
    (void)fflush(stdout);
    const char *bound = row->time.roofline_ns == 0      ? NULL
                        : row->time.bound_by_arithmetic ? "FMA"
                                                        : "memory";
    json_array_append_new(r->rows,
                          json_pack("{ss si sf sf sf so so so ss? so so so}", "name", row->name,
                                    "threads", row->threads, "best_ns", row->time.best_ns,
                                    "median_ns", row->time.median_ns, "spread", row->time.spread,
                                    "gb_per_s", unless_zero(row->bytes / row->time.median_ns),
                                    "gflop_per_s", unless_zero(row->flops / row->time.median_ns),
                                    "roofline_ns", unless_zero(row->time.roofline_ns), "bound",
                                    bound, "speedup", unless_zero(gain), "predicted_speedup",
                                    unless_zero(row->scaling.speedup), "serial_ns",
                                    unless_zero(row->scaling.serial_ns)));
}

void end_report(report *r) {
    if (r->format == FORMAT_TABLE && r->speedups)
        printf("geometric mean of %d speedups: %.2fx\n", r->speedups,
               exp(r->log_speedups / r->speedups));
    else if (r->format == FORMAT_TABLE && r->saved)
        puts("the saved run has none of these rows");
    json_t *run =
        json_pack("{ss ss so}", "version", tn_version(), "isa", tn_isa(), "rows", r->rows);
    if (r->format == FORMAT_JSON &&
        json_dumpf(run, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) == 0)
        putchar('\n');
    json_decref(run);
    json_decref(r->saved);
}
