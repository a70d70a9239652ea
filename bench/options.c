#include "options.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "catalog.h"
#include "sizes.h"

static const char usage[] = "usage: tenon-bench [OPTION]... [OP DTYPE SHAPE...]\n";

static const char help[] =
    "Times Tenon's reference workloads, or one op: tenon-bench exp f32 4096x4096\n"
    "\n"
    "OP and DTYPE may be `all`. A SHAPE is sizes joined by x, where k is 1024 and m is 1024k; a "
    "last\n"
    "T makes it a transposed view; or it is `scalar`. Further operands take the last shape.\n"
    "\n"
    "  -b, --backward       time the gradients instead\n"
    "      --fused          run each op or training step in a fused scope\n"
    "  -a, --axis N         the axis of a reduction (default: all) or scan (default: the last)\n"
    "  -s, --sweep A:B[:F]  replace N in the shapes by A, A*F, ... up to B; F is 4 by default\n"
    "  -f, --filter REGEX   only the rows whose names match; it also reaches train/cnn and\n"
    "                       the transformers, which are not among the 50 reference workloads\n"
    "  -t, --threads LIST   thread counts, such as 1,2 (default: 1); 0 is all cores\n"
    "      --cores N        predict the speedup of N cores over one, by a model; --profile and\n"
    "                       --trace then show the predicted times\n"
    "  -i, --isa NAME       avx512, avx2, neon or portable (default: the best)\n"
    "      --time SECONDS   for each row (default: 0.1)\n"
    "      --no-roofline    do not measure the machine's limit for each row\n"
    "  -o, --format NAME    table (default); tsv: name, tenon, threads, best ns; or json\n"
    "  -c, --compare FILE   show the speedup over a saved tsv or json run\n"
    "      --profile        print each row's time by op, to standard error\n"
    "      --trace FILE     write a Chrome trace of one step of the last row\n"
    "  -l, --list           list the workloads and ops\n"
    "  -h, --help           show this\n";

void usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("tenon-bench: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fprintf(stderr, "\n%sTry --help.\n", usage);
    va_end(arguments);
    exit(EXIT_USAGE);
}

static void read_sweep(const char *text, options *o) {
    const char *at = text;
    o->sweep_first = read_size(&at);
    o->sweep_last = *at == ':' && at++ ? read_size(&at) : -1;
    o->sweep_factor = *at == ':' && at++ ? read_size(&at) : 4;
    if (*at || o->sweep_first < 1 || o->sweep_last < o->sweep_first || o->sweep_factor < 2)
        usage_error("a sweep looks like 16:1m or 16:1m:2, not '%s'", text);
}

static void read_threads(const char *text, options *o) {
    const char *at = text;
    o->thread_counts = 0;
    do {
        int64_t count = read_size(&at);
        if (count < 0 || count > TN_MAX_THREADS || (*at && *at != ',') ||
            o->thread_counts == MAX_THREAD_COUNTS)
            usage_error("threads are up to %d counts from 0 to %d, such as 1,2; not '%s'",
                        MAX_THREAD_COUNTS, TN_MAX_THREADS, text);
        o->threads[o->thread_counts++] = (int)count;
    } while (*at++);
}

static double read_number(const char *option, const char *text, double low, double high) {
    char *end = NULL;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= low && value <= high))
        usage_error("%s is from %g to %g, not '%s'", option, low, high, text);
    return value;
}

static int read_whole_number(const char *option, const char *text, int low, int high) {
    const double value = read_number(option, text, low, high);
    if ((int)value != value) usage_error("%s is a whole number, not '%s'", option, text);
    return (int)value;
}

static void read_axis(const char *text, request *r) {
    r->has_axis = true;
    r->axis = read_whole_number("--axis", text, -TN_MAX_RANK, TN_MAX_RANK - 1);
}

static output_format read_format(const char *text) {
    static const char *const names[] = {"table", "tsv", "json"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(text, names[i]) == 0) return (output_format)i;
    usage_error("the format is table, tsv or json, not '%s'", text);
}

static void read_filter(const char *text, options *o) {
    if (o->has_filter) regfree(&o->filter);
    if (regcomp(&o->filter, text, REG_EXTENDED | REG_NOSUB))
        usage_error("the filter '%s' is no regular expression", text);
    o->has_filter = true;
}

static tn_dtype read_dtype(const char *text) {
    for (tn_dtype dtype = 0; tn_dtype_size(dtype); dtype++)
        if (strcmp(text, tn_dtype_name(dtype)) == 0) return dtype;
    usage_error("'%s' is no dtype, such as f32, bf16, i64, c64 or qu8", text);
}

static void read_op(int count, char **words, options *o) {
    request *r = &o->request;
    if (count < 3) usage_error("an op needs a dtype and a shape, as in: exp f32 4096x4096");
    r->op = words[0];
    o->all_ops = strcmp(r->op, "all") == 0;
    if (!o->all_ops && !find_op(r->op))
        usage_error("there is no op '%s'; --list shows them", r->op);
    o->all_dtypes = strcmp(words[1], "all") == 0;
    if (!o->all_dtypes) r->dtype = read_dtype(words[1]);
    size_t length = 0;
    for (int i = 2; i < count; i++) {
        if (!words[i][0]) usage_error("a shape is empty");
        length += (size_t)snprintf(r->shapes + length, sizeof r->shapes - length,
                                   i > 2 ? " %s" : "%s", words[i]);
        if (length >= sizeof r->shapes)
            usage_error("the shapes are longer than %zu characters", sizeof r->shapes - 1);
    }
}

enum { TIME = 256, CORES, FUSED, NO_ROOFLINE, PROFILE, TRACE };

static void read_option(int letter, const char *word, options *o) {
    switch (letter) {
    case 'b': o->request.backward = true; break;
    case FUSED: o->request.fused = true; break;
    case 'a': read_axis(optarg, &o->request); break;
    case 's': read_sweep(optarg, o); break;
    case 'f': read_filter(optarg, o); break;
    case 't': read_threads(optarg, o); break;
    case 'i':
        if (tn_set_isa(optarg)) usage_error("%s", tn_error_message());
        break;
    case TIME: o->seconds = read_number("--time", optarg, 1e-4, 3600); break;
    case CORES: o->cores = read_whole_number("--cores", optarg, 1, TN_MAX_THREADS); break;
    case NO_ROOFLINE: o->roofline = false; break;
    case 'o': o->format = read_format(optarg); break;
    case 'c': o->saved_run = optarg; break;
    case PROFILE: o->profile = true; break;
    case TRACE: o->trace = optarg; break;
    case 'l': o->list = true; break;
    case 'h': printf("%s%s", usage, help); exit(EXIT_SUCCESS);
    case ':': usage_error("%s needs a value", word);
    default: usage_error("there is no option %s", word);
    }
}

void read_options(int argc, char **argv, options *o) {
    static const struct option known[] = {{"backward", no_argument, NULL, 'b'},
                                          {"fused", no_argument, NULL, FUSED},
                                          {"axis", required_argument, NULL, 'a'},
                                          {"sweep", required_argument, NULL, 's'},
                                          {"filter", required_argument, NULL, 'f'},
                                          {"threads", required_argument, NULL, 't'},
                                          {"cores", required_argument, NULL, CORES},
                                          {"isa", required_argument, NULL, 'i'},
                                          {"time", required_argument, NULL, TIME},
                                          {"no-roofline", no_argument, NULL, NO_ROOFLINE},
                                          {"format", required_argument, NULL, 'o'},
                                          {"compare", required_argument, NULL, 'c'},
                                          {"profile", no_argument, NULL, PROFILE},
                                          {"trace", required_argument, NULL, TRACE},
                                          {"list", no_argument, NULL, 'l'},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    *o = (options){.threads = {1}, .thread_counts = 1, .seconds = 0.1, .roofline = true};
    for (int letter = 0;
         (letter = getopt_long(argc, argv, ":ba:s:f:t:i:o:c:lh", known, NULL)) != -1;)
        read_option(letter, argv[optind - 1], o);
    if (optind < argc)
        read_op(argc - optind, argv + optind, o);
    else if (o->request.has_axis)
        usage_error("--axis needs an op");
    if (!o->sweep_factor != !strchr(o->request.shapes, 'N'))
        usage_error("--sweep and an N in a shape go together");
    if (o->saved_run && o->format == FORMAT_TSV) usage_error("tsv has no column for --compare");
    if (o->cores && o->format == FORMAT_TSV) usage_error("tsv has no column for --cores");
    o->roofline &= o->format != FORMAT_TSV;
}
