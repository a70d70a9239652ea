/* An op and its derivatives as functions of tensors. A vector-Jacobian product is again such a
 * function, so one check serves every order. */
#include "internal.h"

unsigned float_operands(const Trial *t) {
    unsigned mask = 0;
    for (int i = 0; i < t->count; i++)
        if (among(t->in[i].dtype, INEXACTS)) mask |= OPERAND(i);
    return mask;
}

unsigned differentiable_operands(const Trial *t, int order) {
    const Record *record = t->record;
    bool gives_floats = false;
    for (int i = 0; i < t->result_count; i++) gives_floats |= among(t->out[i].dtype, INEXACTS);
    if (!gives_floats || record->gradient == NO_GRADIENT) return 0;
    return float_operands(t) & ~record->never_in & ~(order > 1 ? record->once_in : 0);
}

Function op_function(Trial *t) {
    Function f = {.trial = t, .input_count = t->count, .output_count = t->result_count};
    memcpy(f.inputs, t->in, sizeof t->in);
    memcpy(f.outputs, t->out, sizeof t->out);
    return f;
}

Function vjp_function(const Function *inner, unsigned watched) {
    Function f = *inner;
    f.inner = inner;
    f.watched = watched;
    f.output_count = 0;
    for (int i = 0; i < inner->input_count; i++)
        if (watched & OPERAND(i)) f.outputs[f.output_count++] = inner->inputs[i];

    for (int k = 0; k < inner->output_count; k++) {
        Array *seed = &f.inputs[f.input_count++];
        *seed = host_array(inner->outputs[k].dtype, inner->outputs[k].shape);
        for (int64_t i = 0; i < seed->count; i++)
            seed->at[i] = draw_value(f.trial, seed->dtype, (Domain){.low = -1, .high = 1});
    }
    return f;
}

static bool evaluate_op(Trial *t, tn_tensor **x, tn_tensor **y) {
    y[0] = call_op(t, x);
    for (int i = 1; i < t->result_count; i++) y[i] = t->more[i - 1];
    return y[0] != NULL;
}

/* Adds up the products of each float target with its seed. */
static bool pull_back(const Function *f, tn_tape *tape, tn_tensor **targets, tn_tensor **seeds,
                      tn_tensor **sums) {
    for (int i = 0; i < f->output_count; i++) sums[i] = NULL;
    for (int k = 0; k < f->inner->output_count; k++) {
        if (!among(f->inner->outputs[k].dtype, INEXACTS)) continue;
        tn_tensor *terms[MAX_INPUTS];
        paint_stack();
        if (tn_vjp(tape, targets[k], seeds[k], terms, (size_t)f->output_count) != TN_OK)
            return false;
        verify_stack();
        for (int i = 0; i < f->output_count; i++) {
            expect_type(ORIGIN("a gradient"), terms[i], f->outputs[i].dtype, f->outputs[i].shape);
            if (tn_layout_of(terms[i]) != TN_DENSE) terms[i] = tn_to_dense(terms[i]);
            sums[i] = sums[i] ? tn_add(sums[i], terms[i]) : terms[i];
            if (!sums[i]) return false;
        }
    }
    return true;
}

bool evaluate_function(const Function *f, tn_tensor **x, tn_tensor **y) {
    if (!f->inner) return evaluate_op(f->trial, x, y);

    tn_tensor *sources[MAX_INPUTS], *targets[MAX_INPUTS];
    size_t count = 0;
    for (int i = 0; i < f->inner->input_count; i++)
        if (f->watched & OPERAND(i)) sources[count++] = x[i];
    tn_tape *tape = tn_tape_begin(sources, count);
    bool done = tape && evaluate_function(f->inner, x, targets);
    if (f->backward_isa) tn_set_isa(f->backward_isa);
    done = done && pull_back(f, tape, targets, x + f->inner->input_count, y);
    tn_tape_end(tape);
    return done;
}
