/* Turns each line of a file into a vector, with a sentence encoder such as MiniLM. Lines that mean
 * much the same get vectors that point much the same way. support/models/bert.c is the model. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tenon.h>

#include "support/models/bert.h"
#include "support/models/tokenizer.h"
#include "support/options.h"

enum { BATCH = 32 };

typedef struct {
    const char *model, *text, *query, *save;
    int top;
} settings;

typedef struct {
    tokenizer tokenizer;
    bert model;
    size_t shortened; /* sentences that were too long */
} encoder;

/* A sentence that is too long loses its end, but keeps the tokens that close it. */
static bool tokenize_to_fit(encoder *e, const char *sentence, token_list *tokens) {
    const size_t longest = (size_t)e->model.longest, closing = e->tokenizer.after.count;
    if (!tokenize(&e->tokenizer, sentence, tokens)) return false;
    if (tokens->count <= longest) return true;
    for (size_t i = 1; i <= closing && i <= longest; i++)
        tokens->ids[longest - i] = tokens->ids[tokens->count - i];
    tokens->count = longest;
    e->shortened++;
    return true;
}

/* Pads the sentences to the longest of them. The mask keeps the padding out of every result. */
static tn_tensor *embed_batch(encoder *e, const char *const *sentences, size_t count) {
    token_list rows[BATCH] = {0};
    size_t time = 1;
    for (size_t i = 0; i < count && tokenize_to_fit(e, sentences[i], &rows[i]); i++)
        if (rows[i].count > time) time = rows[i].count;
    const tn_shape shape = TN_SHAPE((int64_t)count, (int64_t)time);
    tn_tensor *tokens = tn_zeros(TN_I32, shape), *is_real = tn_zeros(TN_BOOL, shape);
    int32_t *ids = tn_mutable_data(tokens);
    bool *flags = tn_mutable_data(is_real);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; ids && flags && j < rows[i].count; j++) {
            ids[i * time + j] = rows[i].ids[j];
            flags[i * time + j] = true;
        }
        free(rows[i].ids);
    }
    return tn_error_code() == TN_OK ? bert_embeddings(&e->model, tokens, is_real) : NULL;
}

/* [count, width], or NULL after an error. */
static tn_tensor *embed(encoder *e, const char *const *sentences, size_t count) {
    tn_tensor *all = tn_empty(TN_F32, TN_SHAPE((int64_t)count, e->model.width));
    for (size_t first = 0; first < count && tn_error_code() == TN_OK; first += BATCH) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *batch =
            embed_batch(e, sentences + first, count - first < BATCH ? count - first : BATCH);
        tn_assign(tn_slice(all, 0, (int64_t)first, (int64_t)first + BATCH, 1), batch);
        tn_scope_end(scope);
    }
    return tn_error_code() == TN_OK ? all : NULL;
}

/* The vectors have unit length, so their products are cosines. */
static void print_nearest(encoder *e, tn_tensor *vectors, const char *const *lines,
                          const settings *s) {
    tn_tensor *cosines = tn_matmul(embed(e, &s->query, 1), tn_transpose(vectors)), *places = NULL;
    const int64_t top = s->top < tn_dim(vectors, 0) ? s->top : tn_dim(vectors, 0);
    const float *best = tn_data(tn_top_k(cosines, 1, top, &places));
    const int64_t *line = tn_data(places);
    for (int64_t i = 0; best && line && i < top; i++)
        printf("%7.4f  %s\n", best[i], lines[line[i]]);
}

static void print_vectors(tn_tensor *vectors) {
    const float *numbers = tn_data(vectors);
    const int64_t width = tn_dim(vectors, 1);
    for (int64_t i = 0; numbers && i < tn_elements_of(vectors); i++)
        printf("%.6f%c", numbers[i], (i + 1) % width ? '\t' : '\n');
}

/* Cuts the text up in place. An empty line is a sentence too, so that row i is always line i. */
static const char **split_lines(char *text, size_t *count) {
    size_t most = 1;
    for (const char *c = text; *c; c++) most += *c == '\n';
    const char **lines = allocate(most, sizeof *lines);
    for (*count = 0; *text;) {
        lines[(*count)++] = text;
        text += strcspn(text, "\n");
        if (*text) *text++ = '\0';
    }
    return lines;
}

static void run(const settings *s) {
    encoder e = {0};
    char *text = read_text(s->text);
    if (text && (*text || FAIL("%s: empty", s->text)) && bert_load(&e.model, s->model) &&
        tokenizer_load(&e.tokenizer, s->model)) {
        size_t count;
        const char **lines = split_lines(text, &count);
        tn_tensor *vectors = embed(&e, lines, count);
        if (vectors && s->query) print_nearest(&e, vectors, lines, s);
        if (vectors && s->save) tn_save(s->save, (const char *[]){"embeddings"}, &vectors, 1);
        if (vectors && !s->query && !s->save) print_vectors(vectors);
        if (e.shortened)
            fprintf(stderr, "embed: cut %zu of the sentences to the model's %d tokens\n",
                    e.shortened, (int)e.model.longest);
        free(lines);
    }
    bert_free(&e.model);
    tokenizer_free(&e.tokenizer);
    free(text);
}

int main(int argc, char **argv) {
    settings s = {.top = 5};
    const option options[] = {
        {"--model", "FOLDER", "as downloaded from Hugging Face", .text = &s.model,
         .required = true},
        {"--text", "FILE", "UTF-8, a sentence to a line, up to 64 MiB", .text = &s.text,
         .required = true},
        {"--query", "TEXT", "print the lines nearest to this, with their cosines",
         .text = &s.query},
        {"--top", "N", "how many of those", .number = &s.top, 1, 1000000},
        {"--save", "FILE", "write the vectors to a .npy, .npz or .safetensors file",
         .text = &s.save},
        {0}};
    options_parse(argc, argv, "embed",
                  "Prints a vector for each line of a file, unless it is to search or save them.",
                  options);

    tn_scope scope = tn_scope_begin();
    run(&s);
    tn_scope_end(scope);
    if (tn_error_code() == TN_OK) return EXIT_SUCCESS;
    fprintf(stderr, "embed: %s\n", tn_error_message());
    return EXIT_FAILURE;
}
