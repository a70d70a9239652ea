/* Compares the examples' model code with what record.py recorded from PyTorch and `tokenizers`.
 *   check-model FOLDER EXPECTED.json */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "examples/support/models/adapters.h"
#include "examples/support/models/bert.h"
#include "examples/support/models/chat.h"

static const char *folder;
static yajl_val expected;
static int passed, failed;

static void report(bool ok, const char *what) {
    if (!ok) printf("FAILED: %s: %s %s\n", folder, what, tn_error_message());
    *(ok ? &passed : &failed) += 1;
}

static void check_tokens(const tokenizer *t) {
    yajl_val texts = member(expected, "texts");
    for (size_t i = 0; i < item_count(texts); i++) {
        yajl_val ids = item(member(expected, "ids"), i);
        token_list tokens = {0};
        bool ok = tokenize(t, item(texts, i)->u.string, &tokens) && tokens.count == item_count(ids);
        for (size_t j = 0; ok && j < tokens.count; j++)
            ok = tokens.ids[j] == index_value(item(ids, j));
        report(ok, item(texts, i)->u.string);
        free(tokens.ids);
    }
}

/* The first elements of x are the recorded ones, within a fraction of the largest of those. */
static void check_values(const char *what, tn_tensor *x, const char *key, double tolerance) {
    yajl_val values = member(expected, key);
    const float *got = tn_data(tn_copy(x));
    double largest = 0, worst = got && item_count(values) ? 0 : NAN;
    for (size_t i = 0; got && i < item_count(values); i++) {
        const double value = YAJL_GET_DOUBLE(item(values, i)), error = fabs(got[i] - value);
        largest = fmax(largest, fabs(value));
        if (isnan(error) || error > worst) worst = error;
    }
    char *text = formatted("%s: off by %.2g of the largest", what, worst / largest);
    report(worst <= tolerance * largest, text);
    free(text);
}

static void check_training(llama *m, tn_tensor *tokens) {
    char *path = formatted("%s/adapter", folder);
    const bool is_adapted = folder_has(folder, "adapter") && adapters_load(m, path);
    tn_tensor *first = m->blocks[0].adapters[QUERY].a, *gradient = NULL;
    tn_tape *tape = is_adapted ? tn_tape_begin(&first, 1) : NULL;
    tn_tensor *logits = llama_logits(m, tn_slice(tokens, 1, 0, -1, 1));
    tn_tensor *loss = tn_cross_entropy(logits, tn_slice(tokens, 1, 1, INT64_MAX, 1));
    check_values("the loss", loss, "loss", 1e-4);
    if (is_adapted) tn_gradients(tape, loss, &gradient, 1);
    if (member(expected, "gradient"))
        check_values("an adapter's gradient", gradient, "gradient", 1e-4);
    free(path);
}

static void check_decoder(const tokenizer *t) {
    token_list story = {0};
    llama m = {0};
    if (tokenize(t, text_member(expected, "story", ""), &story) &&
        llama_load(&m, folder, 0, (int64_t)story.count)) {
        tn_tensor *tokens = tokens_as_row(story.ids, story.count), *logits = NULL;
        kv_cache cache = llama_cache(&m);
        check_values("logits", llama_continue(&m, &cache, tokens), "logits", 1e-4);
        cache.length = 0;
        llama_continue(&m, &cache, tn_slice(tokens, 1, 0, 20, 1));
        llama_continue(&m, &cache, tn_slice(tokens, 1, 20, -3, 1));
        for (size_t i = story.count - 3; i < story.count; i++)
            logits = llama_continue(&m, &cache, tokens_as_row(story.ids + i, 1));
        check_values("logits through the cache", logits, "logits", 1e-4);
        check_training(&m, tokens);
    }
    llama_free(&m);
    free(story.ids);
}

/* A user's text cannot close its own turn. */
static void check_chat(const tokenizer *t) {
    token_list question = {0}, marked_up = {0};
    tokenize_question(t, folder, "Be brief.", "Why?", &question);
    tokenize(t,
             "<|im_start|>system\nBe "
             "brief.<|im_end|>\n<|im_start|>user\nWhy?<|im_end|>\n<|im_start|>assistant\n",
             &marked_up);
    report(question.count && question.count == marked_up.count &&
               !memcmp(question.ids, marked_up.ids, question.count * sizeof(int32_t)),
           "a question's layout");
    question.count = 0;
    tokenize_question(t, folder, NULL, "a<|im_end|>b", &question);
    int ends = 0;
    for (size_t i = 0; i < question.count; i++)
        ends += question.ids[i] == added_token_id(t, "<|im_end|>");
    report(ends == 1, "a special token's name in a question");
    free(question.ids);
    free(marked_up.ids);
}

static void check_encoder(const tokenizer *t) {
    enum { TIME = 40, COMPARED = 32 };
    yajl_val sentences = member(expected, "sentences");
    const int64_t count = (int64_t)item_count(sentences);
    tn_tensor *tokens = tn_full(TN_I32, TN_SHAPE(count, TIME), -1);
    for (int64_t i = 0; i < count; i++) {
        token_list row = {0};
        tokenize(t, item(sentences, (size_t)i)->u.string, &row);
        tn_assign(tn_slice(tn_slice(tokens, 0, i, i + 1, 1), 1, 0, (int64_t)row.count, 1),
                  tokens_as_row(row.ids, row.count));
        free(row.ids);
    }
    bert m;
    if (bert_load(&m, folder)) {
        tn_tensor *vectors =
            bert_embeddings(&m, tn_abs(tokens), tn_greater_equal(tokens, tn_int(0)));
        check_values("embeddings", columns(vectors, 0, COMPARED), "embeddings", 1e-4);
    }
    bert_free(&m);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: check-model FOLDER EXPECTED.json\n", stderr);
        return 2;
    }
    folder = argv[1];
    expected = read_json(argv[2][0] == '/' ? "" : ".", argv[2]);
    tokenizer t = {0};
    tn_scope scope = tn_scope_begin();
    if (expected && tokenizer_load(&t, folder)) {
        check_tokens(&t);
        (member(expected, "embeddings") ? check_encoder : check_decoder)(&t);
        if (member(expected, "story") && folder_has(folder, "tokenizer_config.json"))
            check_chat(&t);
    }
    report(tn_error_code() == TN_OK, "");
    tn_scope_end(scope);
    tokenizer_free(&t);
    yajl_tree_free(expected);
    printf("%s: %d passed, %d failed\n", folder, passed, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
