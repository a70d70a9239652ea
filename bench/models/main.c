/* tenon-models times published models with their real weights, and prints a row for each workload:
 * its name, "tenon", the threads, the least nanoseconds, and a checksum that the peers must match.
 * bench/peers/models/__main__.py describes the workloads. */
#include <math.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/prediction.h"
#include "examples/support/models/bert.h"
#include "examples/support/models/llama.h"
#include "examples/support/options.h"
#include "examples/support/progress.h"
#include "gpt2.h"
#include "quality.h"
#include "resnet.h"

enum { PROMPT = 128, GENERATED = 32, FEWEST_REPEATS = 3 };

static const char smollm2[] = "HuggingFaceTB/SmolLM2-135M-Instruct";
static const char *root = "build/models";
static double least_seconds = 1.5;
static regex_t only;
static bool profiles;
static int cores; /* to predict for, instead of timing */

static bool is_wanted(const char *name) {
    return tn_error_code() == TN_OK && regexec(&only, name, 0, NULL, 0) == 0;
}

static const char *folder_of(const char *model) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", root, model);
    return path;
}

/* A step gives the tensor whose mean magnitude is the checksum, which is of the first call. */
typedef struct {
    tn_tensor *(*step)(void *context);
    void *context;
    int steps_per_call; /* 0 for 1 */
    bool is_inexact;    /* the peers compute in other precisions, so there is no checksum */
} workload;

static tn_status run_step(void *context) {
    const workload *w = context;
    return tn_data(w->step(w->context)) ? TN_OK : tn_error_code();
}

static void print_profile(void) {
    tn_profile *profile = tn_profile_stop();
    if (profile) tn_profile_fprint(stderr, profile);
    tn_profile_free(profile);
}

static void predict(const char *name, workload w) {
    print_prediction(name, run_step, &w, w.steps_per_call ? w.steps_per_call : 1, cores);
    if (!profiles || tn_profile_start_predicting(0, cores)) return;
    const tn_scope scope = tn_scope_begin();
    run_step(&w);
    tn_scope_end(scope);
    print_profile();
}

static void time_workload(const char *name, workload w) {
    tn_scope scope = tn_scope_begin();
    const double checksum = tn_item(tn_mean(tn_abs(w.step(w.context)), TN_ALL_AXES, 0));
    tn_scope_end(scope);
    double best = INFINITY, total = 0;
    if (profiles) tn_profile_start(0);
    for (int i = 0; (i < FEWEST_REPEATS || total < least_seconds) && tn_error_code() == TN_OK;
         i++) {
        const double start = seconds_now();
        scope = tn_scope_begin();
        tn_data(w.step(w.context));
        tn_scope_end(scope);
        const double seconds = seconds_now() - start;
        best = fmin(best, seconds);
        total += seconds;
    }
    if (profiles) print_profile();
    if (tn_error_code() != TN_OK) return;
    printf("%s\ttenon\t%d\t%.0f", name, tn_threads(),
           1e9 * best / (w.steps_per_call ? w.steps_per_call : 1));
    if (!w.is_inexact) printf("\t%.6g", checksum);
    putchar('\n');
    fflush(stdout);
}

static void measure(const char *name, workload w) {
    if (is_wanted(name)) (cores ? predict : time_workload)(name, w);
}

static tn_tensor *counting(int64_t count) { return tn_range(tn_int(0), tn_int(count), tn_int(1)); }

/* The same tokens as the peers get. */
static tn_tensor *some_tokens(int64_t rows, int64_t columns) {
    tn_tensor *ids =
        tn_floor_mod(tn_multiply(counting(rows * columns), tn_int(7919)), tn_int(19000));
    return tn_reshape(tn_add(ids, tn_int(1000)), TN_SHAPE(rows, columns));
}

/* Encoders. */

typedef struct {
    const void *model;
    tn_tensor *inputs, *is_real;
} batch;

static tn_tensor *encode(void *context) {
    const batch *b = context;
    return bert_states(b->model, b->inputs, b->is_real);
}

static void time_minilm(void) {
    if (!is_wanted("minilm/1x16") && !is_wanted("minilm/8x64")) return;
    bert m;
    if (bert_load(&m, folder_of("sentence-transformers/all-MiniLM-L6-v2"))) {
        batch one = {&m, some_tokens(1, 16), tn_ones(TN_BOOL, TN_SHAPE(1, 16))};
        batch eight = {&m, some_tokens(8, 64), tn_ones(TN_BOOL, TN_SHAPE(8, 64))};
        tn_assign(tn_slice(tn_slice(eight.is_real, 0, 1, 8, 2), 1, 48, 64, 1),
                  tn_zeros(TN_BOOL, TN_SCALAR));
        measure("minilm/1x16", (workload){.step = encode, .context = &one});
        measure("minilm/8x64", (workload){.step = encode, .context = &eight});
    }
    bert_free(&m);
}

static tn_tensor *classify(void *context) {
    const batch *b = context;
    return resnet_logits(b->model, b->inputs);
}

static void time_resnet(void) {
    if (!is_wanted("resnet18/1") && !is_wanted("resnet18/8")) return;
    resnet m;
    if (!resnet_load(&m, folder_of("timm/resnet18.a1_in1k"))) return;
    /* A chirp, which is as good as noise. */
    tn_tensor *phases = tn_square(tn_cast(counting(8 * 224 * 224 * 3), TN_F64));
    tn_tensor *images = tn_reshape(tn_cast(tn_sin(phases), TN_F32), TN_SHAPE(8, 224, 224, 3));
    measure("resnet18/1", (workload){.step = classify,
                                     .context = &(batch){&m, tn_slice(images, 0, 0, 1, 1), NULL}});
    measure("resnet18/8", (workload){.step = classify, .context = &(batch){&m, images, NULL}});
}

/* Decoders. */

typedef struct {
    const gpt2 *gpt2; /* one of the two */
    const llama *llama;
    kv_cache cache;
    tn_tensor *tokens;
} decoder;

static tn_tensor *feed(decoder *d, int64_t start, int64_t stop) {
    tn_tensor *tokens = tn_slice(d->tokens, 1, start, stop, 1);
    d->cache.length = start;
    return d->gpt2 ? gpt2_logits(d->gpt2, &d->cache, tokens, 1)
                   : llama_continue(d->llama, &d->cache, tokens);
}

static tn_tensor *prefill(void *context) { return feed(context, 0, PROMPT); }

static tn_tensor *decode(void *context) {
    for (int i = PROMPT; i < PROMPT + GENERATED - 1; i++) {
        tn_scope scope = tn_scope_begin();
        tn_data(feed(context, i, i + 1));
        tn_scope_end(scope);
    }
    return feed(context, PROMPT + GENERATED - 1, PROMPT + GENERATED);
}

static void time_generation(const char *prefill_name, const char *decode_name, decoder d) {
    d.tokens = some_tokens(1, PROMPT + GENERATED);
    if (!is_wanted(prefill_name)) tn_data(prefill(&d));
    measure(prefill_name, (workload){prefill, &d, 1, d.llama});
    measure(decode_name, (workload){decode, &d, GENERATED, d.llama});
}

static void time_gpt2(void) {
    gpt2 m;
    if ((is_wanted("gpt2/prefill") || is_wanted("gpt2/decode")) &&
        gpt2_load(&m, folder_of("openai-community/gpt2"), true))
        time_generation("gpt2/prefill", "gpt2/decode",
                        (decoder){.gpt2 = &m, .cache = gpt2_cache(PROMPT + GENERATED)});
}

static void time_smollm2(const char *prefill_name, const char *decode_name, int bits) {
    if (!is_wanted(prefill_name) && !is_wanted(decode_name)) return;
    llama m;
    if (llama_load(&m, folder_of(smollm2), bits, PROMPT + GENERATED))
        time_generation(prefill_name, decode_name,
                        (decoder){.llama = &m, .cache = llama_cache(&m)});
    llama_free(&m);
}

static void time_bf16(void) { time_smollm2("smollm2_bf16/prefill", "smollm2_bf16/decode", 0); }
static void time_8_bits(void) { time_smollm2("smollm2_q8/prefill", "smollm2_q8/decode", 8); }
static void time_4_bits(void) { time_smollm2("smollm2_q4/prefill", "smollm2_q4/decode", 4); }

/* Training. */

typedef struct {
    gpt2 model;
    tn_optimizer *adamw;
    tn_tensor *tokens;
} training;

static tn_tensor *train(void *context) {
    training *t = context;
    tn_tape *tape = tn_tape_begin(t->model.parameters, GPT2_PARAMETERS);
    tn_tensor *logits = gpt2_logits(&t->model, NULL, tn_slice(t->tokens, 1, 0, 64, 1), 64);
    tn_tensor *loss = tn_cross_entropy(logits, tn_slice(t->tokens, 1, 1, 65, 1)),
              *gradients[GPT2_PARAMETERS];
    tn_gradients(tape, loss, gradients, GPT2_PARAMETERS);
    tn_tape_end(tape);
    tn_optimizer_step(t->adamw, gradients, GPT2_PARAMETERS);
    return loss;
}

static void time_training(void) {
    training t = {.tokens = some_tokens(4, 65)};
    if (!is_wanted("gpt2/train") || !gpt2_load(&t.model, folder_of("openai-community/gpt2"), false))
        return;
    t.adamw = tn_adamw(t.model.parameters, GPT2_PARAMETERS, 1e-4);
    measure("gpt2/train", (workload){.step = train, .context = &t});
    tn_optimizer_free(t.adamw);
}

int main(int argc, char **argv) {
    const char *pattern = ".", *text = "/usr/share/common-licenses/GPL-3";
    int threads = 0;
    bool quality = false;
    const option options[] = {
        {"--models", "FOLDER", "holds OWNER/NAME for each model", .text = &root},
        {"--only", "REGEX", "the workloads to time", .text = &pattern},
        {"--threads", "N", "0 for the library's default", .number = &threads, 0, 256},
        {"--seconds", "X", "to repeat each workload for", .real = &least_seconds, .low = 0,
         .high = 3600},
        {"--cores", "N", "predict the speedup on so many cores instead", .number = &cores, 0, 256},
        {"--profile", NULL, "print each workload's time by op to stderr", .flag = &profiles},
        {"--quality", NULL, "time nothing, and measure what quantizing costs", .flag = &quality},
        {"--text", "FILE", "what to measure that on", .text = &text},
        {0}};
    options_parse(argc, argv, "tenon-models", "Times published models.", options);
    if (regcomp(&only, pattern, REG_EXTENDED | REG_NOSUB) != 0) {
        fprintf(stderr, "tenon-models: '%s' is no regular expression\n", pattern);
        return 2;
    }
    if (threads) tn_set_threads(threads);

    void (*const families[])(void) = {time_minilm, time_resnet, time_gpt2,  time_training,
                                      time_bf16,   time_8_bits, time_4_bits};
    for (size_t i = 0; i < (quality ? 1 : sizeof families / sizeof *families); i++) {
        tn_scope scope = tn_scope_begin();
        quality ? report_quality(folder_of(smollm2), text) : families[i]();
        tn_scope_end(scope);
    }
    regfree(&only);
    if (tn_error_code() == TN_OK) return EXIT_SUCCESS;
    fprintf(stderr, "tenon-models: %s\n", tn_error_message());
    return EXIT_FAILURE;
}
