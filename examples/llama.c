/* Continues a text, or answers a question, with a published model of the Llama family.
 * support/models/llama.c is the model itself. */
#include <stdio.h>
#include <stdlib.h>

#include <tenon.h>

#include "support/models/adapters.h"
#include "support/models/chat.h"
#include "support/models/llama.h"
#include "support/options.h"
#include "support/progress.h"

typedef struct {
    const char *model, *adapter, *prompt, *system;
    bool chat;
    int bits, tokens, top_k, seed;
    double temperature, top_p;
} settings;

static bool is_among(const token_list *list, int32_t id) {
    for (size_t i = 0; i < list->count; i++)
        if (list->ids[i] == id) return true;
    return false;
}

/* Reads `count` more tokens and draws the next, which is -1 after an error. */
static int32_t next_token(const llama *m, kv_cache *cache, const int32_t *ids, size_t count,
                          const settings *s, tn_rng *rng) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *logits = llama_continue(m, cache, tokens_as_row(ids, count));
    const double drawn = tn_item(tn_sample(rng, logits, s->temperature, s->top_k, s->top_p));
    tn_scope_end(scope);
    return tn_error_code() == TN_OK ? (int32_t)drawn : -1;
}

/* The text goes to stdout as it comes, and the speed to stderr. */
static void generate(const llama *m, const tokenizer *t, const token_list *prompt,
                     const token_list *stops, const settings *s) {
    tn_rng rng = tn_rng_from_seed((uint64_t)s->seed);
    kv_cache cache = llama_cache(m);
    const double start = seconds_now();
    int32_t token = next_token(m, &cache, prompt->ids, prompt->count, s, &rng);
    const double prompt_read = seconds_now();
    if (token < 0) return;
    if (!s->chat) fputs(s->prompt, stdout);
    int written = 0;
    while (token >= 0 && !is_among(stops, token)) {
        write_token(t, token, stdout);
        fflush(stdout);
        if (++written == s->tokens) break;
        token = next_token(m, &cache, &token, 1, s, &rng);
    }
    const double steps = (double)cache.length - (double)prompt->count, end = seconds_now();
    putchar('\n');
    fflush(stdout);
    if (token < 0) return;
    fprintf(stderr, "read %zu tokens at %.1f tokens a second; wrote %d", prompt->count,
            (double)prompt->count / (prompt_read - start), written);
    if (steps > 0) fprintf(stderr, " at %.1f tokens a second", steps / (end - prompt_read));
    fprintf(stderr, "; ISA %s, threads %d\n", tn_isa(), tn_threads());
}

/* Lowers the number of tokens to write, if the model's context has no room for them. */
static bool fit_context(const token_list *prompt, int64_t longest, settings *s) {
    const int64_t room = longest - (int64_t)prompt->count;
    if (!prompt->count) return FAIL("the prompt has no tokens");
    if (room < 1)
        return FAIL("the prompt has %zu tokens, and this model can continue at most %d",
                    prompt->count, (int)longest - 1);
    if (s->tokens > room) s->tokens = (int)room;
    return true;
}

static void run(settings *s) {
    tokenizer t = {0};
    token_list prompt = {0}, stops = {0};
    llama m = {0};
    const int64_t longest = llama_longest_context(s->model);
    if (longest && tokenizer_load(&t, s->model) && find_stop_tokens(s->model, &stops) &&
        (s->chat ? tokenize_question(&t, s->model, s->system, s->prompt, &prompt)
                 : tokenize(&t, s->prompt, &prompt)) &&
        fit_context(&prompt, longest, s) &&
        llama_load(&m, s->model, s->bits, (int64_t)prompt.count + s->tokens) &&
        (!s->adapter || adapters_load(&m, s->adapter)))
        generate(&m, &t, &prompt, &stops, s);
    llama_free(&m);
    tokenizer_free(&t);
    free(prompt.ids);
    free(stops.ids);
}

int main(int argc, char **argv) {
    settings s = {.tokens = 256, .top_k = 40, .seed = 1, .temperature = 0.6, .top_p = 0.9};
    const option options[] = {
        {"--model", "FOLDER", "as downloaded from Hugging Face", .text = &s.model,
         .required = true},
        {"--prompt", "TEXT", "to continue", .text = &s.prompt, .required = true},
        {"--chat", NULL, "take the prompt as a user's message, and answer it", .flag = &s.chat},
        {"--system", "TEXT", "instructions before that message; implies --chat", .text = &s.system},
        {"--bits", "N", "of each weight: 8, 4, or 0 for as stored", .number = &s.bits, 0, 8},
        {"--adapter", "FOLDER", "LoRA weights, as the example lora saves them", .text = &s.adapter},
        {"--tokens", "N", "to write at most", .number = &s.tokens, 1, 1000000},
        {"--temperature", "X", "0 always takes the likeliest token", .real = &s.temperature,
         .low = 0, .high = 100},
        {"--top-k", "N", "draw from the N likeliest; 0 for all", .number = &s.top_k, 0, 1000000},
        {"--top-p", "X", "and from the fewest that are this likely", .real = &s.top_p, .low = 0,
         .high = 1},
        {"--seed", "N", "of the draws", .number = &s.seed, 0, 1000000000},
        {0}};
    options_parse(argc, argv, "llama", "Writes text with a model of the Llama family.", options);
    s.chat = s.chat || s.system;

    tn_scope scope = tn_scope_begin();
    run(&s);
    tn_scope_end(scope);
    if (tn_error_code() == TN_OK) return EXIT_SUCCESS;
    fprintf(stderr, "llama: %s\n", tn_error_message());
    return EXIT_FAILURE;
}
