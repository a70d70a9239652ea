/* Gradients: f64 and c128 against central differences to second order, for each subset of watched
 * operands, and the narrower dtypes against those. */
#include "internal.h"

static const Real STEP = 1e-6L, DIFFERENCE_TOLERANCE = 1e-6L;

/* Narrow gradients pass through several rounded ops, so their bound is in epsilons of the largest
 * element. */
enum { NARROW_EPSILONS = 16 };

typedef struct {
    Array at[MAX_INPUTS];
} Outputs;

static bool try_evaluating(const Function *f, Outputs *outputs) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *x[MAX_INPUTS], *y[MAX_INPUTS];
    for (int i = 0; i < f->input_count; i++) {
        Packed packed = pack_array(&f->inputs[i]);
        x[i] = place_operand(&f->inputs[i], &packed, draw_layout(f->trial)).tensor;
    }
    bool done = evaluate_function(f, x, y);
    for (int i = 0; done && i < f->output_count; i++) outputs->at[i] = array_of(y[i]);
    tn_scope_end(scope);
    return done;
}

static Outputs outputs_of(const Function *f) {
    Outputs outputs;
    if (!try_evaluating(f, &outputs)) FAIL("watching mask %#x: %s", f->watched, tn_error_message());
    return outputs;
}

/* Re <a, b>, and in `size` a running sum of the terms' magnitudes. */
static Real inner_product(const Array *a, const Array *b, Real *size) {
    Real sum = 0;
    for (int64_t i = 0; among(a->dtype, INEXACTS) && i < a->count; i++) {
        sum += creall(conjl(a->at[i]) * b->at[i]);
        *size += cabsl(a->at[i] * b->at[i]);
    }
    return sum;
}

/* Re <seeds, f(x)>, whose gradient `vjp` gives, with one input moved along `direction`. */
static Real moved_objective(const Function *vjp, int input, const Array *direction, Real step,
                            Real *size) {
    Function moved = *vjp->inner;
    Array *x = &moved.inputs[input];
    *x = host_array(x->dtype, x->shape);
    for (int64_t i = 0; i < x->count; i++)
        x->at[i] = round_in(x->dtype, vjp->inputs[input].at[i] + step * direction->at[i]);

    Outputs y = outputs_of(&moved);
    Real sum = 0;
    for (int k = 0; k < moved.output_count; k++)
        sum += inner_product(&vjp->inputs[moved.input_count + k], &y.at[k], size);
    return sum;
}

static void verify_slope(const Function *vjp, int input, const Array *gradient) {
    if (gradient->count == 0) return; /* there is no direction to move in */
    Array direction = host_array(gradient->dtype, gradient->shape);
    for (int64_t i = 0; i < direction.count; i++)
        direction.at[i] = draw_value(vjp->trial, direction.dtype, (Domain){.low = -1, .high = 1});

    Real slope_size = 0, value_size = 0, expected = 0;
    Real slope = inner_product(gradient, &direction, &slope_size);
    if (vjp->trial->record->gradient != ZERO_GRADIENT)
        expected = (moved_objective(vjp, input, &direction, STEP, &value_size) -
                    moved_objective(vjp, input, &direction, -STEP, &value_size)) /
                   (2 * STEP);

    /* The second term is what rounding in the two values does to their difference. */
    Real allowed = DIFFERENCE_TOLERANCE * slope_size + 16 * DBL_EPSILON * (value_size + 1) / STEP;
    if (!(fabsl(slope - expected) <= allowed) || !isfinite(allowed))
        FAIL("derivative %d in input %d, watching mask %#x over %#x: slope %.12Lg, expected %.12Lg",
             vjp->inner->inner ? 2 : 1, input, vjp->watched, vjp->inner->watched, slope, expected);
}

static void verify_by_differences(const Function *vjp) {
    Outputs gradients = outputs_of(vjp);
    for (int input = 0, k = 0; input < vjp->inner->input_count; input++)
        if (vjp->watched & OPERAND(input)) verify_slope(vjp, input, &gradients.at[k++]);
}

static void verify_both_orders(const Function *op) {
    Trial *t = op->trial;
    unsigned once = differentiable_operands(t, 1), twice = differentiable_operands(t, 2), seeds = 0;
    for (int k = 0; k < op->output_count; k++)
        if (among(op->outputs[k].dtype, INEXACTS)) seeds |= OPERAND(op->input_count + k);

    for (unsigned subset = once; subset; subset = (subset - 1) & once) {
        Function first = vjp_function(op, subset);
        verify_by_differences(&first);
        if (subset & ~twice) continue;
        /* The outer tape also watches the seeds, and need not watch what the inner one does. */
        unsigned outer = subset == twice ? twice : twice & (unsigned)draw_bits(t);
        Function second = vjp_function(&first, outer | seeds);
        verify_by_differences(&second);
    }
}

static tn_dtype widened(tn_dtype dtype) {
    return among(dtype, FLOATS) ? TN_F64 : among(dtype, COMPLEXES) ? TN_C128 : dtype;
}

static void widen(Function *f) {
    for (int i = 0; i < f->input_count; i++) f->inputs[i].dtype = widened(f->inputs[i].dtype);
    for (int i = 0; i < f->output_count; i++) f->outputs[i].dtype = widened(f->outputs[i].dtype);
}

static void verify_close(const Array *narrow, const Array *wide, int k) {
    Real largest = 1;
    for (int64_t i = 0; i < wide->count; i++) largest = fmaxl(largest, cabsl(wide->at[i]));
    Real allowed = NARROW_EPSILONS * ulp_in(narrow->dtype, 1) * largest;
    for (int64_t i = 0; i < wide->count; i++) {
        Value got = narrow->at[i], expected = wide->at[i];
        if (cabsl(got - expected) <= allowed || same_value(got, round_in(narrow->dtype, expected)))
            continue;
        FAIL("gradient %d, element %" PRId64 " is %s, but %s in %s", k, i, value_text(got),
             value_text(expected), tn_dtype_name(wide->dtype));
    }
}

static void verify_all_close(const Function *vjp, const Outputs *expected) {
    const Outputs got = outputs_of(vjp);
    for (int k = 0; k < vjp->output_count; k++) verify_close(&got.at[k], &expected->at[k], k);
}

static void verify_against_wide(const Function *op) {
    unsigned watched = differentiable_operands(op->trial, 1);
    if (!watched) return;
    Function vjp = vjp_function(op, watched), wide_op = *op, wide_vjp = vjp;
    Trial wide = *op->trial;
    wide.dtype = widened(wide.dtype);
    wide.to = widened(wide.to);
    wide_op.trial = wide_vjp.trial = &wide;
    wide_vjp.inner = &wide_op;
    widen(&wide_op);
    widen(&wide_vjp);

    Outputs expected = outputs_of(&wide_vjp);
    const char *last_isa = NULL;
    int isas = 0;
    for (; use_nth_isa(isas); isas++) {
        verify_all_close(&vjp, &expected);
        last_isa = tn_isa();
    }
    /* What a tape has saved must mean the same to the kernels of another ISA. */
    vjp.backward_isa = last_isa;
    if (isas > 1) verify_all_close(&vjp, &expected);
    tn_set_isa(NULL);
}

static void verify_missing_gradients(const Function *op) {
    const Trial *t = op->trial;
    unsigned missing = float_operands(t) & ~differentiable_operands(t, 1);
    for (int i = 0; among(t->out[0].dtype, INEXACTS) && i < t->count; i++) {
        if (!(missing & OPERAND(i))) continue;
        Function vjp = vjp_function(op, OPERAND(i));
        Outputs unused;
        if (try_evaluating(&vjp, &unused))
            FAIL("operand %d has a gradient that the record denies", i);
        tn_error_clear();
    }
}

void test_gradients(const Record *record) {
    for (tn_dtype dtype = 0; dtype < (int)DTYPE_COUNT; dtype++) {
        if (!among(dtype, record->dtypes & INEXACTS)) continue;
        for (int round = 0; round < rounds_of(record); round++) {
            Trial *t = begin_trial(record, dtype, TINY, round);
            run_reference(t);
            Function op = op_function(t);
            (dtype == widened(dtype) ? verify_both_orders : verify_against_wide)(&op);
            verify_missing_gradients(&op);
            end_trial();
        }
    }
}
