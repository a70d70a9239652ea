/* The life of one trial: seeding, drawing, calling, and describing it when it fails. */
#include "internal.h"

enum { DEFAULT_ROUNDS = 8 };

static struct {
    Trial trial;
    tn_scope scope;
    HostBlock *mark;
    size_t live_bytes;
    Placed placed[MAX_OPERANDS]; /* the operands of the latest call */
} current;

static uint64_t setting(const char *variable, uint64_t otherwise) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 0) : otherwise;
}

static uint64_t run_seed(void) { return setting("TENON_TEST_SEED", 1); }

int rounds_of(const Record *record) {
    return (record->rounds ? record->rounds : DEFAULT_ROUNDS) *
           (int)setting("TENON_TEST_EFFORT", 1);
}

tn_dtype main_dtype(const Record *record) {
    if (among(TN_F32, record->dtypes)) return TN_F32;
    if (among(TN_I32, record->dtypes)) return TN_I32;
    return (tn_dtype)__builtin_ctz((unsigned)record->dtypes);
}

static void stir(Trial *t, uint64_t ingredient) { t->random_state = draw_bits(t) ^ ingredient; }

Trial *begin_blank_trial(const Record *record, tn_dtype dtype, TrialSize size, int round) {
    memset(&current, 0, sizeof current);
    current.live_bytes = tn_live_bytes();
    current.mark = host_mark();
    current.scope = tn_scope_begin();

    Trial *t = &current.trial;
    *t = (Trial){.record = record, .dtype = dtype, .size = size, .round = round};
    stir(t, run_seed());
    for (const char *letter = record->name; *letter; letter++) stir(t, (uint64_t)*letter);
    stir(t, (uint64_t)round << 16 | (uint64_t)dtype << 8 | size);
    return t;
}

Trial *begin_trial(const Record *record, tn_dtype dtype, TrialSize size, int round) {
    Trial *t = begin_blank_trial(record, dtype, size, round);
    (record->draw ? record->draw : draw_broadcast_operands)(t);
    return t;
}

void end_trial(void) {
    if (tn_error_code() != TN_OK) FAIL("an error is pending: %s", tn_error_message());
    tn_scope_end(current.scope);
    if (tn_live_bytes() != current.live_bytes)
        FAIL("%zu bytes are still alive", tn_live_bytes() - current.live_bytes);
    host_free_since(current.mark);
    current.trial.record = NULL;
}

const Record *current_record(void) { return current.trial.record; }

static const char *axes_text(tn_axes axes) {
    int64_t wide[TN_MAX_RANK];
    for (int i = 0; i < axes.count; i++) wide[i] = axes.axes[i];
    return axes.count < 0 ? "all" : dims_text(wide, axes.count);
}

void describe_trial(FILE *stream) {
    static const char *const sizes[] = {"tiny", "modest", "large"};
    const Trial *t = &current.trial;
    if (!t->record) return;
    fprintf(stream, "\n    %s on %s, %s, %d threads, TENON_TEST_SEED=%" PRIu64 ", %s round %d",
            t->record->name, tn_dtype_name(t->dtype), tn_isa(), tn_threads(), run_seed(),
            sizes[t->size], t->round);
    for (int i = 0; i < t->count; i++) {
        tn_shape shape = t->in[i].shape;
        fprintf(stream, "\n    operand %d: %s %s", i, tn_dtype_name(t->in[i].dtype),
                dims_text(shape.dims, shape.rank));
        if (current.placed[i].tensor)
            fprintf(stream, ", strides %s", dims_text(current.placed[i].strides, shape.rank));
    }
    if (is_elementwise(t->record) && !t->record->draw) return;
    fprintf(stream, "\n    axis %d, axes %s, shape %s, flags %u, to %s, ints %s", t->axis,
            axes_text(t->axes), dims_text(t->shape.dims, t->shape.rank), t->flags,
            tn_dtype_name(t->to), dims_text(t->ints, 4));
}

Array *add_result(Trial *t, tn_dtype dtype, tn_shape shape) {
    if (t->result_count == MAX_RESULTS) harness_limit("MAX_RESULTS");
    t->out[t->result_count] = host_array(dtype, shape);
    return &t->out[t->result_count++];
}

Array *add_summed_result(Trial *t, tn_dtype dtype, tn_shape shape) {
    Array *y = add_result(t, dtype, shape);
    y->magnitude = host_alloc((size_t)y->count * sizeof *y->magnitude);
    return y;
}

void run_reference(Trial *t) {
    t->result_count = 0;
    (t->record->reference ? t->record->reference : map_scalar_reference)(t);
    if (t->result_count == 0) FAIL("the reference gives no result");
}

PackedList pack_operands(const Trial *t) {
    PackedList packed = {.count = t->count};
    for (int i = 0; i < t->count; i++) packed.at[i] = pack_array(&t->in[i]);
    return packed;
}

void place_operands(Trial *t, const PackedList *packed, Layout layout, tn_tensor **x) {
    for (int i = 0; i < t->count; i++) {
        Layout own = layout == MIXED ? draw_layout(t) : layout;
        current.placed[i] = place_operand(&t->in[i], &packed->at[i], own);
        x[i] = current.placed[i].tensor;
    }
}

static void expect_range(tn_tensor *y, const Array *expected) {
    float min, max;
    tn_quantized_range(y, &min, &max);
    if (min != expected->min || max != expected->max)
        FAIL("the range is [%g, %g], expected [%g, %g]", min, max, expected->min, expected->max);
}

PackedList run_op(Trial *t, const PackedList *operands, Layout layout) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *x[MAX_OPERANDS];
    place_operands(t, operands, layout, x);
    paint_stack();
    tn_tensor *first = call_op(t, x);
    verify_stack();
    if (!first) FAIL("the call failed: %s", tn_error_message());

    for (int i = 0; i < t->count; i++) {
        const Placed *placed = &current.placed[i];
        if (!is_untouched(placed, &operands->at[i])) FAIL("the call wrote to operand %d", i);
        /* This shows in a result that shares storage without being a view. */
        if (placed->memory && !t->record->is_view) memset(placed->memory, 0x55, placed->bytes);
    }

    PackedList results = {.count = t->result_count};
    for (int i = 0; i < results.count; i++) {
        tn_tensor *y = i == 0 ? first : t->more[i - 1];
        expect_type(ORIGIN("a result"), y, t->out[i].dtype, t->out[i].shape);
        if (among(t->out[i].dtype, QUANTIZED)) expect_range(y, &t->out[i]);
        results.at[i] = pack_tensor(y);
    }
    tn_scope_end(scope);
    return results;
}
