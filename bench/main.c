/* tenon-bench: times the reference workloads, or any op. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "catalog.h"
#include "plan.h"
#include "report.h"
#include "workloads.h"

enum { TRACE_EVENTS = 1 << 16 };

typedef struct {
    const options *o;
    report report;
    int total, done, measured, name_width;
    char last_problem[1024];
} progress;

static void count_request(const request *r, void *context) {
    progress *s = context;
    s->total += s->o->thread_counts;
    if ((int)strlen(r->name) > s->name_width) s->name_width = (int)strlen(r->name);
}

/* On a terminal only. NULL clears the line. */
static void show_progress(const progress *s, const char *name) {
    if (!isatty(STDERR_FILENO)) return;
    (void)fputs("\r\033[K", stderr);
    if (name) (void)fprintf(stderr, "[%d/%d] %.60s", s->done + 1, s->total, name);
}

static tn_status run_step(void *context) {
    trial *t = context;
    t->step(t);
    return TN_OK;
}

static void write_trace(const char *path, const tn_profile *profile) {
    FILE *file = fopen(path, "w");
    if (!file) usage_error("%s: %s", path, strerror(errno));
    if (tn_profile_write_trace(file, profile)) usage_error("%s", tn_error_message());
    if (fclose(file)) usage_error("%s: %s", path, strerror(errno));
}

static tn_profile *profile_steps(const options *o, trial *t, long count, size_t events) {
    if (o->cores)
        tn_profile_start_predicting(events, o->cores);
    else
        tn_profile_start(events);
    for (long i = 0; i < count; i++) t->step(t);
    return tn_profile_stop();
}

static void look_inside(const options *o, trial *t, const tn_timing *time) {
    const long steps = 1 + (long)(o->seconds * 1e9 / time->median_ns);
    tn_profile *totals = o->profile ? profile_steps(o, t, steps, 0) : NULL;
    tn_profile *events = o->trace ? profile_steps(o, t, 1, TRACE_EVENTS) : NULL;
    if (totals) tn_profile_fprint(stderr, totals);
    if (events) write_trace(o->trace, events);
    tn_profile_free(totals);
    tn_profile_free(events);
}

static tn_benchmark_options options_for(const options *o, const trial *t) {
    tn_benchmark_options work = {.seconds = o->seconds, .without_scope = true};
    if (!o->roofline) return work;
    work.read_bytes = t->read_bytes;
    work.written_bytes = t->written_bytes;
    work.first_pass_bytes = t->survey_bytes;
    if (t->dtype == TN_F64 || t->dtype == TN_C128)
        work.f64_flops = t->flops;
    else if (t->dtype >= TN_F16 && t->dtype <= TN_C64)
        work.f32_flops = t->flops;
    return work;
}

/* Returns NULL, or why it could not. */
static const char *time_trial(progress *s, const request *r, trial *t) {
    result row = {.name = r->name,
                  .threads = tn_threads(),
                  .bytes = t->read_bytes + t->written_bytes,
                  .flops = t->flops};
    if (tn_benchmark(run_step, t, options_for(s->o, t), &row.time) ||
        (s->o->cores && tn_predict_scaling(run_step, t, s->o->cores, &row.scaling)))
        return tn_error_message();
    show_progress(s, NULL);
    add_result(&s->report, &row);
    look_inside(s->o, t, &row.time);
    s->measured++;
    return NULL;
}

static void run_request(const request *r, void *context) {
    progress *s = context;
    const options *o = s->o;
    for (int i = 0; i < o->thread_counts; i++, s->done++) {
        show_progress(s, r->name);
        tn_set_threads(o->threads[i]);
        tn_scope scope = tn_scope_begin();
        trial t;
        const char *problem = prepare_trial(r, &t);
        if (!problem) problem = time_trial(s, r, &t);
        if (problem)
            (void)snprintf(s->last_problem, sizeof s->last_problem, "%s: %s", r->name, problem);
        show_progress(s, NULL);
        /* Among many, those that do not apply are passed over. */
        if (problem && !o->all_ops && !o->all_dtypes && !(r->backward && !o->request.op))
            usage_error("%s", s->last_problem);
        tn_error_clear();
        tn_optimizer_free(t.optimizer);
        tn_scope_end(scope);
    }
}

static void list_names(void) {
    puts("Workloads:");
    for (size_t i = 0; i < workload_count; i++) printf("  %s\n", workloads[i].name);
    puts("Ops:");
    for (size_t i = 0; op_at(i); i++) printf("  %s\n", op_at(i)->name);
}

static void run_all(const options *o) {
    progress s = {.o = o};
    for_each_request(o, count_request, &s);
    if (s.total == 0) usage_error("the filter matches nothing");
    /* Some ops, such as diag, square the size that suits the others. */
    if (o->all_ops) tn_set_memory_limit((size_t)2 << 30);
    begin_report(&s.report, o, s.name_width);
    for_each_request(o, run_request, &s);
    if (s.measured == 0) usage_error("%s", s.last_problem);
    end_report(&s.report);
}

int main(int argc, char **argv) {
    options o;
    read_options(argc, argv, &o);
    if (o.list)
        list_names();
    else
        run_all(&o);
    if (o.has_filter) regfree(&o.filter);
    if (fflush(stdout) == 0 && !ferror(stdout)) return EXIT_SUCCESS;
    perror("tenon-bench: standard output");
    return EXIT_FAILURE;
}
