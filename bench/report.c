#include "report.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A key or a string; null for NULL. */
static void put_text(yajl_gen json, const char *text) {
    if (text)
        yajl_gen_string(json, (const unsigned char *)text, strlen(text));
    else
        yajl_gen_null(json);
}

static void put_string(yajl_gen json, const char *key, const char *text) {
    put_text(json, key);
    put_text(json, text);
}

static void put_number(yajl_gen json, const char *key, double value) {
    char digits[32];
    put_text(json, key);
    if (isfinite(value))
        yajl_gen_number(json, digits, (size_t)snprintf(digits, sizeof digits, "%.6g", value));
    else
        yajl_gen_null(json);
}

static double unless_zero(double value) { return value > 0 ? value : NAN; }

/* The saved best time over this one, or 0 if the saved run lacks the row. */
static double speedup(const report *r, const result *row) {
    const double saved = saved_time(&r->saved, row->name, row->threads);
    return isfinite(saved) ? saved / row->time.best_ns : 0;
}

void begin_report(report *r, const options *o, int name_width) {
    *r = (report){.format = o->format, .name_width = name_width, .cores = o->cores};
    if (o->saved_run) r->saved = read_saved_run(o->saved_run);
    r->json = yajl_gen_alloc(NULL);
    if (!r->json) usage_error("out of memory");
    yajl_gen_config(r->json, yajl_gen_beautify, 1);
    yajl_gen_config(r->json, yajl_gen_indent_string, "  ");
    yajl_gen_map_open(r->json);
    put_string(r->json, "version", tn_version());
    put_string(r->json, "isa", tn_isa());
    put_text(r->json, "rows");
    yajl_gen_array_open(r->json);
}

static void print_heading(const report *r) {
    printf("Tenon %s, %s\n%-*s  threads     median  spread  %14s  %11s", tn_version(), tn_isa(),
           r->name_width, "", "rate", "of roofline");
    if (r->cores) printf("  on %3d cores  serial", r->cores);
    puts(r->saved.count ? "  speedup" : "");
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

static void put_row(yajl_gen json, const result *row, double gain) {
    const char *bound = row->time.bound_by_arithmetic ? "FMA" : "memory";
    yajl_gen_map_open(json);
    put_string(json, "name", row->name);
    put_number(json, "threads", row->threads);
    put_number(json, "best_ns", row->time.best_ns);
    put_number(json, "median_ns", row->time.median_ns);
    put_number(json, "spread", row->time.spread);
    put_number(json, "gb_per_s", unless_zero(row->bytes / row->time.median_ns));
    put_number(json, "gflop_per_s", unless_zero(row->flops / row->time.median_ns));
    put_number(json, "roofline_ns", unless_zero(row->time.roofline_ns));
    put_string(json, "bound", row->time.roofline_ns > 0 ? bound : NULL);
    put_number(json, "speedup", unless_zero(gain));
    put_number(json, "predicted_speedup", unless_zero(row->scaling.speedup));
    put_number(json, "serial_ns", unless_zero(row->scaling.serial_ns));
    yajl_gen_map_close(json);
}

void add_result(report *r, const result *row) {
    const double gain = speedup(r, row);
    if (gain > 0) {
        r->log_speedups += log(gain);
        r->speedups++;
    }
    if (r->format == FORMAT_TSV)
        printf("%s\ttenon\t%d\t%.0f\n", row->name, row->threads, row->time.best_ns);
    if (r->format == FORMAT_TABLE && r->rows == 0) print_heading(r);
    if (r->format == FORMAT_TABLE) print_table_row(r, row, gain);
    (void)fflush(stdout);
    put_row(r->json, row, gain);
    r->rows++;
}

void end_report(report *r) {
    if (r->format == FORMAT_TABLE && r->speedups)
        printf("geometric mean of %d speedups: %.2fx\n", r->speedups,
               exp(r->log_speedups / r->speedups));
    else if (r->format == FORMAT_TABLE && r->saved.count)
        puts("the saved run has none of these rows");
    yajl_gen_array_close(r->json);
    yajl_gen_map_close(r->json);
    const unsigned char *text = NULL;
    size_t length = 0;
    if (r->format == FORMAT_JSON && yajl_gen_get_buf(r->json, &text, &length) == yajl_gen_status_ok)
        (void)fwrite(text, 1, length, stdout);
    yajl_gen_free(r->json);
    free_saved_run(&r->saved);
}
