/* Trains a small transformer to predict the next character of a text file, then lets it write.
 *
 * No call is checked on its own: a failure gives NULL, which fails every call that it reaches and
 * keeps the first error. Nor is any tensor freed on its own: each belongs to the open scope. */
#include <stdio.h>
#include <stdlib.h>

#include <tenon.h>

#include "support/options.h"
#include "support/progress.h"
#include "support/text.h"

enum { BLOCKS = 4, HEADS = 4, CONTEXT = 64, BATCH = 12, REPORTS = 10 };
static const double peak_rate = 2e-3, last_rate = 1e-4, weight_decay = 0.1, temperature = 0.8;

/* The model. */

typedef struct {
    tn_tensor *weights, *bias;
} layer;

typedef struct {
    layer attention_norm, qkv, attention_out, mlp_norm, mlp_in, mlp_out;
} block;

typedef struct {
    int width;
    tn_tensor *characters, *positions;
    block blocks[BLOCKS];
    layer final_norm, head;
    tn_tensor *params[2 + 2 * (6 * BLOCKS + 2)]; /* all of the above, as a list */
    size_t count;
} model;

static tn_tensor *add_param(model *m, tn_tensor *param) { return m->params[m->count++] = param; }

static tn_tensor *add_matrix(model *m, tn_rng *rng, int rows, int columns) {
    return add_param(m, tn_random_normal(rng, TN_F32, TN_SHAPE(rows, columns), 0, 0.02));
}

static layer add_linear(model *m, tn_rng *rng, int inputs, int outputs) {
    tn_tensor *weights = add_matrix(m, rng, inputs, outputs);
    return (layer){weights, add_param(m, tn_zeros(TN_F32, TN_SHAPE(outputs)))};
}

static layer add_norm(model *m) {
    tn_tensor *gain = add_param(m, tn_ones(TN_F32, TN_SHAPE(m->width)));
    return (layer){gain, add_param(m, tn_zeros(TN_F32, TN_SHAPE(m->width)))};
}

static void initialize(model *m, tn_rng *rng, int width, int alphabet_size) {
    *m = (model){.width = width};
    m->characters = add_matrix(m, rng, alphabet_size, width);
    m->positions = add_matrix(m, rng, CONTEXT, width);
    for (block *b = m->blocks; b < m->blocks + BLOCKS; b++) {
        b->attention_norm = add_norm(m);
        b->qkv = add_linear(m, rng, width, 3 * width);
        b->attention_out = add_linear(m, rng, width, width);
        b->mlp_norm = add_norm(m);
        b->mlp_in = add_linear(m, rng, width, 4 * width);
        b->mlp_out = add_linear(m, rng, 4 * width, width);
    }
    m->final_norm = add_norm(m);
    m->head = add_linear(m, rng, width, alphabet_size);
}

static tn_tensor *linear(layer l, tn_tensor *x) { return tn_linear(x, l.weights, l.bias); }
static tn_tensor *norm(layer l, tn_tensor *x) { return tn_layer_norm(x, l.weights, l.bias, 1e-5); }

/* The queries (part 0), keys (1) or values (2), as a view [batch, HEADS, time, width / HEADS]. */
static tn_tensor *heads(tn_tensor *qkv, int64_t part) {
    return tn_permute(tn_slice(qkv, 2, part * HEADS, (part + 1) * HEADS, 1), TN_AXES(0, 2, 1, 3));
}

/* From tokens [batch, time] to the logits of each one's successor, [batch, time, alphabet]. */
static tn_tensor *forward(const model *m, tn_tensor *tokens) {
    const int64_t batch = tn_shape_of(tokens).dims[0], time = tn_shape_of(tokens).dims[1];
    tn_tensor *x =
        tn_add(tn_embedding(m->characters, tokens), tn_slice(m->positions, 0, 0, time, 1));
    for (const block *b = m->blocks; b < m->blocks + BLOCKS; b++) {
        tn_tensor *qkv = linear(b->qkv, norm(b->attention_norm, x));
        qkv = tn_reshape(qkv, TN_SHAPE(batch, time, TN_UNKNOWN, m->width / HEADS));
        tn_tensor *mixed = tn_attention(heads(qkv, 0), heads(qkv, 1), heads(qkv, 2), TN_CAUSAL);
        mixed = tn_reshape(tn_permute(mixed, TN_AXES(0, 2, 1, 3)), TN_SHAPE(batch, time, m->width));
        x = tn_add(x, linear(b->attention_out, mixed));
        x = tn_add(x, linear(b->mlp_out, tn_gelu(linear(b->mlp_in, norm(b->mlp_norm, x)))));
    }
    return linear(m->head, norm(m->final_norm, x));
}

/* Training. */

/* Windows [BATCH, CONTEXT + 1] from random places in the text. */
static tn_tensor *random_windows(const text *t, tn_rng *rng) {
    const double places = (double)(t->length - CONTEXT);
    tn_tensor *starts =
        tn_cast(tn_random_uniform(rng, TN_F64, TN_SHAPE(BATCH, 1), 0, places), TN_I64);
    tn_tensor *offsets = tn_range(tn_int(0), tn_int(CONTEXT + 1), tn_int(1));
    return tn_gather(t->tokens, tn_add(starts, offsets), 0);
}

/* Returns the loss. */
static double train_step(const model *m, tn_optimizer *adamw, const text *t, tn_rng *rng) {
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *windows = random_windows(t, rng);
    tn_tape *tape = tn_tape_begin(m->params, m->count);
    tn_tensor *logits = forward(m, tn_slice(windows, 1, 0, CONTEXT, 1));
    tn_tensor *loss = tn_cross_entropy(logits, tn_slice(windows, 1, 1, CONTEXT + 1, 1));
    tn_tensor *grads[sizeof m->params / sizeof(tn_tensor *)];
    tn_gradients(tape, loss, grads, m->count);
    tn_clip_by_global_norm(grads, m->count, tn_num(1), grads);
    tn_optimizer_step(adamw, grads, m->count);
    const double value = tn_item(loss);
    tn_scope_end(scope);
    return value;
}

static void train(const model *m, const text *t, tn_rng *rng, int steps) {
    tn_optimizer *adamw = tn_adamw(m->params, m->count, peak_rate);
    tn_optimizer_set(adamw, TN_WEIGHT_DECAY, weight_decay);
    for (size_t i = 0; i < m->count; i++) /* gains and biases do not decay */
        if (tn_shape_of(m->params[i]).rank == 1)
            tn_optimizer_set_factor(adamw, i, TN_WEIGHT_DECAY, 0);

    const int period = (steps + REPORTS - 1) / REPORTS;
    for (int first = 0; first < steps && tn_error_code() == TN_OK; first += period) {
        const int count = steps - first < period ? steps - first : period;
        progress_bar bar = progress_begin(count);
        double total_loss = 0;
        for (int step = first; step < first + count && tn_error_code() == TN_OK; step++) {
            const double rate = tn_cosine_rate(step, steps / 20, steps, peak_rate, last_rate);
            tn_optimizer_set(adamw, TN_LEARNING_RATE, rate);
            total_loss += train_step(m, adamw, t, rng);
            progress_update(&bar, step - first);
        }
        const double seconds = progress_end(&bar);
        if (tn_error_code() != TN_OK) break;
        printf("step %4d/%d  loss %.4f  %.1f ms a step\n", first + count, steps, total_loss / count,
               1e3 * seconds / count);
        fflush(stdout);
    }
    tn_optimizer_free(adamw);
}

/* Writing. */

/* Draws an index: the first whose cumulative probability passes a uniform number. */
static tn_tensor *draw(tn_tensor *logits, tn_rng *rng) {
    tn_tensor *chances = tn_softmax(tn_divide(logits, tn_num(temperature)), -1);
    tn_tensor *sums = tn_cumsum(chances, -1, 0);
    tn_tensor *chosen = tn_random_uniform(rng, TN_F32, TN_SCALAR, 0, 1);
    return tn_argmax(tn_cast(tn_greater(sums, chosen), TN_I32), -1, TN_I32);
}

/* Carries on from the first character of the text, with the last CONTEXT characters in view. */
static void write_sample(const model *m, const text *t, tn_rng *rng, int length) {
    tn_tensor *window = tn_expand_dims(tn_slice(t->tokens, 0, 0, 1, 1), 0);
    if (length) printf("\n%lc", (wint_t)t->alphabet[0]);
    for (int i = 1; i < length && tn_error_code() == TN_OK; i++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *next = draw(tn_slice(forward(m, window), 1, -1, INT64_MAX, 1), rng);
        tn_tensor *joined = tn_concat((tn_tensor *[]){window, next}, 2, 1);
        tn_release(window);
        window = tn_keep(tn_slice(joined, 1, -CONTEXT, INT64_MAX, 1));
        if (next) printf("%lc", (wint_t)t->alphabet[(int)tn_item(next)]);
        tn_scope_end(scope);
    }
    if (length) putchar('\n');
}

static bool train_and_write(const text *t, int width, int steps, int length, int seed) {
    tn_rng rng = tn_rng_from_seed((uint64_t)seed);
    model m;
    initialize(&m, &rng, width, t->alphabet_size);
    printf("text: %d characters, %d different\n", (int)t->length, t->alphabet_size);
    printf("%d blocks of width %d, context %d, batch %d, ISA %s, threads %d\n", BLOCKS, width,
           CONTEXT, BATCH, tn_isa(), tn_threads());
    train(&m, t, &rng, steps);
    if (tn_error_code() == TN_OK) write_sample(&m, t, &rng, length);
    if (tn_error_code() != TN_OK) fprintf(stderr, "transformer: %s\n", tn_error_message());
    return tn_error_code() == TN_OK;
}

int main(int argc, char **argv) {
    const char *path = NULL;
    int head_width = 16, steps = 2000, length = 500, seed = 1;
    const option options[] = {
        {"--text", "FILE", "UTF-8, from 65 characters to 64 MiB, with up to 20000 different ones",
         .text = &path, .required = true},
        {"--head-width", "N", "of each of the 4 attention heads", .number = &head_width, 1, 256},
        {"--steps", "N", "batches to train on", .number = &steps, 1, 100000000},
        {"--sample", "N", "characters to write", .number = &length, 0, 1000000},
        {"--seed", "N", "of the weights, batches and sample", .number = &seed, 0, 1000000000},
        {0}};
    options_parse(argc, argv, "transformer",
                  "Trains a small transformer on a text, and writes more in its manner.", options);

    static text t;
    tn_scope scope = tn_scope_begin();
    const bool succeeded = text_load(path, CONTEXT + 1, &t) &&
                           train_and_write(&t, HEADS * head_width, steps, length, seed);
    tn_scope_end(scope);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
