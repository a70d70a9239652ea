/* Sweeps the functions, prints their worst errors as a Markdown table, and fails if one is out of
 * bounds. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "accuracy.h"

enum { BATCH = 4096, DEFAULT_SAMPLES = 200000, MOST_EFFORT = 1000000, ISA_NAMES = 4 };
enum { EXIT_OUT_OF_BOUNDS = 1, EXIT_TROUBLE = 2 };

static const char usage[] =
    "usage: tenon-accuracy [--exhaustive] [--effort N] [function...]\n"
    "  --exhaustive  every f32 value, for functions of one operand (minutes each)\n"
    "  --effort N    N times as many samples, up to 1000000\n";

typedef struct {
    bool exhaustive;
    int64_t effort;
    const char *isas[ISA_NAMES];
    int isa_count;
} Settings;

typedef struct {
    int count;
    Real x[BATCH][MAX_ARITY], exact[BATCH];
    uint64_t stored[MAX_ARITY][BATCH]; /* as the dtype */
} Batch;

/* The largest error, and the point that comes closest to the bound or furthest beyond it. */
typedef struct {
    Error error;
    Real x[MAX_ARITY], got, exact;
} Worst;

static int arity_of(const Function *f) { return f->unary ? 1 : f->binary ? 2 : 3; }

static void *element_at(void *data, tn_dtype dtype, int i) {
    return (char *)data + (size_t)i * tn_dtype_size(dtype);
}

static void add_point(Batch *batch, const Function *f, tn_dtype dtype, const Real *drawn) {
    const int i = batch->count++;
    Real *x = batch->x[i];
    for (int k = 0; k < arity_of(f); k++) {
        x[k] = creall(round_in(dtype, drawn[k]));
        encode_value(dtype, x[k], element_at(batch->stored[k], dtype, i));
    }
    batch->exact[i] = f->unary    ? f->unary_reference(x[0])
                      : f->binary ? f->binary_reference(x[0], x[1])
                                  : f->ternary_reference(x[0], x[1], x[2]);
}

static void evaluate(const Batch *batch, const Function *f, tn_dtype dtype, void *results) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *x[MAX_ARITY] = {0};
    for (int k = 0; k < arity_of(f); k++)
        x[k] = tn_from_data(dtype, TN_SHAPE(batch->count), batch->stored[k]);
    tn_tensor *y = f->unary    ? f->unary(x[0])
                   : f->binary ? f->binary(x[0], x[1])
                               : f->ternary(x[0], x[1], x[2]);
    if (tn_read(y, results, (size_t)batch->count * tn_dtype_size(dtype)) != TN_OK) {
        fprintf(stderr, "%s\n", tn_error_message());
        exit(EXIT_TROUBLE);
    }
    tn_scope_end(scope);
}

static void measure(const Batch *batch, const Function *f, tn_dtype dtype, Worst *worst) {
    uint64_t results[BATCH];
    evaluate(batch, f, dtype, results);
    for (int i = 0; i < batch->count; i++) {
        const Real got = creall(decode_value(dtype, element_at(results, dtype, i)));
        const Error error = error_of(f, dtype, batch->x[i], got, batch->exact[i]);
        if (error.size > worst->error.size) worst->error.size = error.size;
        if (error.share <= worst->error.share) continue;
        worst->error.share = error.share;
        worst->got = got;
        worst->exact = batch->exact[i];
        memcpy(worst->x, batch->x[i], sizeof worst->x);
    }
}

/* Fills in `worst` for each ISA. They share the references, which take most of the time. */
static void sweep(const Settings *settings, const Function *f, tn_dtype dtype, Worst *worst) {
    static Batch batch;
    const bool takes_all =
        f->unary && (among(dtype, HALVES) || (dtype == TN_F32 && settings->exhaustive));
    int64_t points = settings->effort * (f->samples ? f->samples : DEFAULT_SAMPLES);
    if (among(dtype, HALVES)) points /= 4;
    if (takes_all) points = (int64_t)1 << 8 * tn_dtype_size(dtype);
    Sampler sampler = {.state = 1, .dtype = dtype};
    for (int64_t i = 0; i < points;) {
        for (batch.count = 0; batch.count < BATCH && i < points; i++) {
            Real x[MAX_ARITY] = {0};
            if (f->draw)
                f->draw(&sampler, x);
            else
                x[0] = takes_all ? value_of_bits(dtype, (uint64_t)i)
                                 : draw_anywhere(&sampler, f->low, f->high);
            add_point(&batch, f, dtype, x);
        }
        for (int isa = 0; isa < settings->isa_count; isa++) {
            tn_set_isa(settings->isas[isa]);
            measure(&batch, f, dtype, &worst[isa]);
        }
    }
}

static void print_heading(const Settings *settings) {
    printf("| Function | Bound | f16 | bf16 |");
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++)
        for (int isa = 0; isa < settings->isa_count; isa++)
            printf(" %s %s |", tn_dtype_name(dtype), settings->isas[isa]);
    printf("\n|---|---|---|---|");
    for (int i = 0; i < 2 * settings->isa_count; i++) printf("---|");
    printf("\n");
}

static void print_cell(const Function *f, tn_dtype dtype, Error error) {
    const char *mark = error.share > 1 ? "**" : "";
    printf(is_in_ulps(f, dtype) ? " %s%.2f%s |" : " %s%.1e%s |", mark, error.size, mark);
}

static void print_failure(const Function *f, tn_dtype dtype, const char *isa, const Worst *worst) {
    fprintf(stderr, "out of bounds in %s on %s: %s", tn_dtype_name(dtype), isa, f->name);
    for (int k = 0; k < arity_of(f); k++) fprintf(stderr, "%s%.17Lg", k ? ", " : "(", worst->x[k]);
    fprintf(stderr, ") is %.17Lg, not %.19Lg\n", worst->got, worst->exact);
}

/* Prints the function's row, in which a half type has one cell for all ISAs. */
static bool check_function(const Settings *settings, const Function *f) {
    Worst worst[TN_F64 + 1][ISA_NAMES] = {0};
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) sweep(settings, f, dtype, worst[dtype]);

    printf("| %s |", f->name);
    printf(f->ulps > 0 ? " %g ULP |" : " relative |", f->ulps);
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        Error all = {0, 0};
        for (int isa = 0; isa < settings->isa_count; isa++) {
            const Error error = worst[dtype][isa].error;
            all = (Error){fmax(all.size, error.size), fmax(all.share, error.share)};
            if (!among(dtype, HALVES)) print_cell(f, dtype, error);
        }
        if (among(dtype, HALVES)) print_cell(f, dtype, all);
    }
    printf("\n");
    fflush(stdout);

    bool passed = true;
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        for (int isa = 0; isa < settings->isa_count; isa++) {
            if (worst[dtype][isa].error.share <= 1) continue;
            print_failure(f, dtype, settings->isas[isa], &worst[dtype][isa]);
            passed = false;
        }
    }
    return passed;
}

static const Function *function_named(const char *name) {
    for (int i = 0; i < function_count; i++)
        if (strcmp(functions[i].name, name) == 0) return &functions[i];
    return NULL;
}

static _Noreturn void refuse(const char *argument) {
    fprintf(stderr, "cannot use '%s'\n%sfunctions:", argument, usage);
    for (int i = 0; i < function_count; i++) fprintf(stderr, " %s", functions[i].name);
    fprintf(stderr, "\n");
    exit(EXIT_TROUBLE);
}

/* Leaves the function names at the start of `arguments`, and returns their number. */
static int parse(char **arguments, Settings *settings) {
    int names = 0;
    for (char **next = arguments; *next; next++) {
        if (strcmp(*next, "--exhaustive") == 0) {
            settings->exhaustive = true;
        } else if (strcmp(*next, "--effort") == 0 && next[1]) {
            char *end;
            settings->effort = strtoll(*++next, &end, 10);
            if (*end || settings->effort < 1 || settings->effort > MOST_EFFORT) refuse(*next);
        } else if (function_named(*next)) {
            arguments[names++] = *next;
        } else {
            refuse(*next);
        }
    }
    return names;
}

int main(int argc, char **argv) {
    Settings settings = {.effort = 1};
    const int names = argc > 1 ? parse(argv + 1, &settings) : 0;
    const char *isas[ISA_NAMES] = {"avx512", "avx2", "neon", "portable"};
    for (int i = 0; i < ISA_NAMES; i++)
        if (tn_set_isa(isas[i]) == TN_OK) settings.isas[settings.isa_count++] = isas[i];
    tn_error_clear();
    tn_set_threads(1);

    print_heading(&settings);
    bool passed = true;
    for (int i = 0; i < (names ? names : function_count); i++)
        passed &= check_function(&settings, names ? function_named(argv[1 + i]) : &functions[i]);
    return passed ? EXIT_SUCCESS : EXIT_OUT_OF_BOUNDS;
}
