/* Fine-tunes a model of the Llama family on a text file, by low-rank adaptation (LoRA).
 *
 * The model's own weights stay frozen and quantized. Beside the projections of the queries and the
 * values go two thin matrices each, and only those are trained: gradients flow through the packed
 * weights to reach them. `llama --adapter` runs the result. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tenon.h>

#include "support/models/adapters.h"
#include "support/models/tokenizer.h"
#include "support/options.h"
#include "support/progress.h"

enum { REPORTS = 10, ADAPTED = 2 };
static const projection adapted[ADAPTED] = {QUERY, VALUE};

typedef struct {
    const char *model, *text, *save;
    int bits, rank, steps, batch, context, seed;
    double rate;
} settings;

typedef struct {
    llama model;
    tn_tensor *tokens; /* the whole text */
    tn_tensor **params, **grads;
    size_t count;
    tn_rng rng;
} training;

/* b starts at 0, so the model starts as it was. */
static void add_adapters(training *t, int rank) {
    llama *m = &t->model;
    t->params = allocate(2 * ADAPTED * (size_t)m->layers, sizeof *t->params);
    t->grads = allocate(2 * ADAPTED * (size_t)m->layers, sizeof *t->grads);
    m->adapter_scale = 2;
    for (llama_block *b = m->blocks; b < m->blocks + m->layers; b++) {
        for (const projection *p = adapted; p < adapted + ADAPTED; p++) {
            const double bound = 1 / sqrt((double)m->inputs[*p]);
            t->params[t->count++] = b->adapters[*p].a =
                tn_random_uniform(&t->rng, TN_F32, TN_SHAPE(rank, m->inputs[*p]), -bound, bound);
            t->params[t->count++] = b->adapters[*p].b =
                tn_zeros(TN_F32, TN_SHAPE(m->modules[*p].outputs, rank));
        }
    }
}

/* One step on windows from random places in the text. Returns the loss. */
static double train_step(training *t, tn_optimizer *adamw, const settings *s) {
    tn_scope scope = tn_scope_begin();
    const double places = (double)(tn_dim(t->tokens, 0) - s->context);
    tn_tensor *starts =
        tn_cast(tn_random_uniform(&t->rng, TN_F64, TN_SHAPE(s->batch, 1), 0, places), TN_I64);
    tn_tensor *offsets = tn_range(tn_int(0), tn_int(s->context + 1), tn_int(1));
    tn_tensor *windows = tn_gather(t->tokens, tn_add(starts, offsets), 0);

    tn_tape *tape = tn_tape_begin(t->params, t->count);
    tn_tensor *logits = llama_logits(&t->model, tn_slice(windows, 1, 0, -1, 1));
    tn_tensor *loss = tn_cross_entropy(logits, tn_slice(windows, 1, 1, INT64_MAX, 1));
    tn_gradients(tape, loss, t->grads, t->count);
    tn_clip_by_global_norm(t->grads, t->count, tn_num(1), t->grads);
    tn_optimizer_step(adamw, t->grads, t->count);
    const double value = tn_item(loss);
    tn_scope_end(scope);
    return value;
}

/* Saves with each report, so that a run that is cut short leaves its work. */
static void train(training *t, const settings *s) {
    tn_optimizer *adamw = tn_adamw(t->params, t->count, s->rate);
    const int period = (s->steps + REPORTS - 1) / REPORTS;
    double total_loss = 0, since = seconds_now();
    for (int step = 0, reported = 0; step < s->steps && tn_error_code() == TN_OK;) {
        tn_optimizer_set(adamw, TN_LEARNING_RATE,
                         tn_cosine_rate(step, s->steps / 20, s->steps, s->rate, s->rate / 10));
        total_loss += train_step(t, adamw, s);
        if ((++step % period && step < s->steps) || tn_error_code() != TN_OK) continue;
        const double tokens = (double)(step - reported) * s->batch * s->context;
        printf("step %4d/%d  loss %.4f  %.0f tokens a second\n", step, s->steps,
               total_loss / (step - reported), tokens / (seconds_now() - since));
        fflush(stdout);
        adapters_save(&t->model, s->save);
        total_loss = 0, reported = step, since = seconds_now();
    }
    tn_optimizer_free(adamw);
    if (tn_error_code() == TN_OK) printf("saved the adapter in %s\n", s->save);
}

/* Shortens the windows to what the text and the model allow. NULL after an error. */
static tn_tensor *read_tokens(settings *s) {
    const int64_t longest = llama_longest_context(s->model);
    tokenizer t = {0};
    token_list tokens = {0};
    char *text = longest ? read_text(s->text) : NULL;
    const bool ok =
        text && tokenizer_load(&t, s->model) && tokenize(&t, text, &tokens) &&
        (tokens.count > 1 || FAIL("%s: too short: it needs at least 2 tokens", s->text));
    if (s->context > longest) s->context = (int)longest;
    if ((size_t)s->context >= tokens.count) s->context = (int)tokens.count - 1;
    tn_tensor *all = ok ? tn_from_data(TN_I32, TN_SHAPE((int64_t)tokens.count), tokens.ids) : NULL;
    free(text);
    free(tokens.ids);
    tokenizer_free(&t);
    return all;
}

static void run(settings *s) {
    training t = {.tokens = read_tokens(s), .rng = tn_rng_from_seed((uint64_t)s->seed)};
    if (t.tokens && llama_load(&t.model, s->model, s->bits, s->context) &&
        prepare_adapter_folder(s->save)) {
        add_adapters(&t, s->rank);
        printf("text: %d tokens, in batches of %d by %d; rank %d, ISA %s, threads %d\n",
               (int)tn_dim(t.tokens, 0), s->batch, s->context, s->rank, tn_isa(), tn_threads());
        train(&t, s);
    }
    llama_free(&t.model);
    free(t.params);
    free(t.grads);
}

int main(int argc, char **argv) {
    settings s = {
        .bits = 8, .rank = 8, .steps = 100, .batch = 2, .context = 128, .seed = 1, .rate = 1e-3};
    const option options[] = {
        {"--model", "FOLDER", "as downloaded from Hugging Face", .text = &s.model,
         .required = true},
        {"--text", "FILE", "UTF-8, up to 64 MiB", .text = &s.text, .required = true},
        {"--save", "FOLDER", "for the adapter", .text = &s.save, .required = true},
        {"--bits", "N", "of each frozen weight: 8, 4, or 0 for as stored", .number = &s.bits, 0, 8},
        {"--rank", "N", "of the adapter", .number = &s.rank, 1, 1024},
        {"--steps", "N", "batches to train on", .number = &s.steps, 1, 100000000},
        {"--batch", "N", "windows in each", .number = &s.batch, 1, 4096},
        {"--context", "N", "tokens in a window", .number = &s.context, 1, 1000000},
        {"--rate", "X", "AdamW's peak learning rate", .real = &s.rate, .low = 0, .high = 1},
        {"--seed", "N", "of the adapter and the batches", .number = &s.seed, 0, 1000000000},
        {0}};
    options_parse(argc, argv, "lora", "Fine-tunes a model of the Llama family on a text.", options);

    tn_scope scope = tn_scope_begin();
    run(&s);
    tn_scope_end(scope);
    if (tn_error_code() == TN_OK) return EXIT_SUCCESS;
    fprintf(stderr, "lora: %s\n", tn_error_message());
    return EXIT_FAILURE;
}
