#include "quality.h"

#include <ctype.h>
#include <stdlib.h>

#include "examples/support/models/llama.h"
#include "examples/support/models/tokenizer.h"

enum { TOKENS = 256, FIRST_BYTE = 300, LAST_BYTE = 3000 };

/* The words between those bytes, with one space between them. */
static void take_excerpt(char *text) {
    size_t kept = 0;
    for (size_t i = 0; i < LAST_BYTE && text[i]; i++) {
        const bool is_space = isspace((unsigned char)text[i]);
        if (i >= FIRST_BYTE && (!is_space || (kept && text[kept - 1] != ' ')))
            text[kept++] = (char)(is_space ? ' ' : text[i]);
    }
    text[kept] = '\0';
}

/* The log-probabilities [TOKENS, vocabulary] after each token, read one at a time. */
static tn_tensor *predictions(const char *folder, int bits, const int32_t *ids, double *megabytes) {
    tn_scope scope = tn_scope_begin();
    const size_t before = tn_live_bytes();
    llama m;
    llama_load(&m, folder, bits, TOKENS);
    *megabytes =
        (double)(tn_live_bytes() - before - 2 * sizeof(float) * (size_t)tn_elements_of(m.sines)) /
        1e6;
    tn_tensor *all = NULL;
    if (tn_error_code() == TN_OK) {
        kv_cache cache = llama_cache(&m);
        all = tn_keep(tn_empty(TN_F32, TN_SHAPE(TOKENS, m.vocabulary)));
        for (int i = 0; i < TOKENS; i++) {
            tn_tensor *logits = llama_continue(&m, &cache, tokens_as_row(ids + i, 1));
            tn_assign(tn_slice(all, 0, i, i + 1, 1), tn_log_softmax(logits, 0));
        }
    }
    llama_free(&m);
    tn_scope_end(scope);
    return all;
}

static void compare(const char *folder, const int32_t *ids) {
    static const struct {
        int bits;
        double megabytes, divergence;
    } limits[] = {{8, 143, 0.005}, {4, 90, 0.27}};
    double megabytes;
    tn_tensor *exact = predictions(folder, 0, ids, &megabytes);
    for (int i = 0; i < 2 && tn_error_code() == TN_OK; i++) {
        tn_tensor *gap = tn_subtract(exact, predictions(folder, limits[i].bits, ids, &megabytes));
        const double divergence =
            tn_item(tn_sum(tn_multiply(tn_exp(exact), gap), TN_ALL_AXES, 0)) / TOKENS;
        if (tn_error_code() != TN_OK) return;
        printf("smollm2_q%d: %.2f MB, mean KL divergence from f32 %.4f\n", limits[i].bits,
               megabytes, divergence);
        if (!(megabytes <= limits[i].megabytes && divergence <= limits[i].divergence))
            tn_set_error(TN_ERROR_RANGE, "in %d bits, llama.cpp has %g MB and a divergence of %g",
                         limits[i].bits, limits[i].megabytes, limits[i].divergence);
    }
}

void report_quality(const char *folder, const char *text_path) {
    tokenizer t = {0};
    token_list tokens = {0};
    char *text = read_text(text_path);
    if (text) take_excerpt(text);
    if (text && check_folder(folder) && tokenizer_load(&t, folder) && tokenize(&t, text, &tokens) &&
        (tokens.count >= TOKENS || FAIL("%s: too short", text_path)))
        compare(folder, tokens.ids);
    tokenizer_free(&t);
    free(tokens.ids);
    free(text);
}
