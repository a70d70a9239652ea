#include "saved_run.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "options.h"

static void add_row(saved_run *run, const char *name, long threads, double best_ns) {
    char *copy = strdup(name);
    saved_row *rows = reallocarray(run->rows, run->count + 1, sizeof *rows);
    if (!copy || !rows) usage_error("out of memory");
    run->rows = rows;
    run->rows[run->count++] = (saved_row){copy, threads, best_ns};
}

static void read_tsv(FILE *file, const char *path, saved_run *run) {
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
        if (strcmp(library, "tenon") == 0) add_row(run, name, threads, best);
    }
}

static yajl_val field(yajl_val object, const char *key, yajl_type type) {
    return yajl_tree_get(object, (const char *[]){key, NULL}, type);
}

static void read_json(FILE *file, const char *path, saved_run *run) {
    char *text = NULL, problem[128] = "";
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', file) < 0) usage_error("%s: %s", path, strerror(errno));
    yajl_val root = yajl_tree_parse(text, problem, sizeof problem);
    free(text);
    if (!root) usage_error("%s is no JSON: %.*s", path, (int)strcspn(problem, "\n"), problem);
    yajl_val rows = field(root, "rows", yajl_t_array);
    for (size_t i = 0; rows && i < rows->u.array.len; i++) {
        yajl_val row = rows->u.array.values[i], name = field(row, "name", yajl_t_string);
        yajl_val threads = field(row, "threads", yajl_t_number);
        yajl_val best = field(row, "best_ns", yajl_t_number);
        if (name && threads && best)
            add_row(run, name->u.string, threads->u.number.i, best->u.number.d);
    }
    yajl_tree_free(root);
}

/* JSON starts with a brace, which no row's name does. */
saved_run read_saved_run(const char *path) {
    saved_run run = {0};
    FILE *file = fopen(path, "r");
    if (!file) usage_error("%s: %s", path, strerror(errno));
    (ungetc(getc(file), file) == '{' ? read_json : read_tsv)(file, path, &run);
    (void)fclose(file);
    if (run.count == 0) usage_error("%s has no rows of Tenon's", path);
    return run;
}

void free_saved_run(saved_run *run) {
    for (size_t i = 0; i < run->count; i++) free(run->rows[i].name);
    free(run->rows);
}

double saved_time(const saved_run *run, const char *name, int threads) {
    double best = INFINITY;
    for (size_t i = 0; i < run->count; i++)
        if (run->rows[i].threads == threads && strcmp(run->rows[i].name, name) == 0)
            best = fmin(best, run->rows[i].best_ns);
    return best;
}
