/* Backpropagation through time. A step's gradients are those of its states times factors that do
 * not depend on them, so the factors are computed for a run of steps at once. The weights' gradient
 * is one product over the whole sequence. */
#include "autodiff/rule.h"
#include "kernels/tuning.h"

enum { MOST_RUN_STEPS = 32 };

typedef struct {
    const backward *b;
    bool is_lstm;
    int64_t steps, batch, units, gates;
    tn_tensor *weights;   /* transposed */
    tn_tensor *before[2]; /* the hidden state and the cell that each step starts from */
    tn_tensor *carry[2];  /* their gradients from the later steps */
} sweep_back;

/* Of steps [first, end), each as [steps, batch, 1 or gates, units]. */
typedef struct {
    int64_t first, end;
    tn_tensor *to_gates; /* from an LSTM's cell to i, f and g; from a GRU's state to its parts b */
    tn_tensor *to_other; /* from an LSTM's hidden state to o; from a GRU's to its parts a */
    tn_tensor *to_cell;  /* from an LSTM's hidden state */
    tn_tensor *kept;     /* of the cell or the state, from one step to the next */
} factors;

static tn_tensor *run_of(const sweep_back *s, tn_tensor *all, int64_t first, int64_t end) {
    if (!all) return NULL;
    return tn_reshape(tn_slice(all, 0, first, end, 1),
                      TN_SHAPE(end - first, s->batch, all->shape.dims[2] / s->units, s->units));
}

static tn_tensor *gate(tn_tensor *gates, int64_t index) {
    return tn_slice(gates, 2, index, index + 1, 1);
}

static void find_lstm_factors(const sweep_back *s, tn_tensor *a, tn_tensor *b, factors *f) {
    tn_tensor *z = tn_add(a, b),
              *cell = run_of(s, result_value(s->b, RECURRENT_CELLS), f->first, f->end);
    tn_tensor *parts[] = {sigmoid_backward(tn_tanh(gate(z, 2)), gate(z, 0)),
                          sigmoid_backward(run_of(s, s->before[1], f->first, f->end), gate(z, 1)),
                          tanh_backward(tn_sigmoid(gate(z, 0)), gate(z, 2))};
    f->to_gates = tn_concat(parts, 3, 2);
    f->to_other = sigmoid_backward(tn_tanh(cell), gate(z, 3));
    f->to_cell = tanh_backward(tn_sigmoid(gate(z, 3)), cell);
    f->kept = tn_sigmoid(gate(z, 1));
}

static void find_gru_factors(const sweep_back *s, tn_tensor *a, tn_tensor *b, factors *f) {
    tn_tensor *r = tn_add(gate(a, 0), gate(b, 0)), *z = tn_add(gate(a, 1), gate(b, 1));
    tn_tensor *reset = tn_sigmoid(r), *n = tn_add(gate(a, 2), tn_multiply(reset, gate(b, 2)));
    tn_tensor *to_n = tanh_backward(tn_sigmoid(tn_negate(z)), n);
    tn_tensor *change = tn_subtract(run_of(s, s->before[0], f->first, f->end), tn_tanh(n));
    tn_tensor *parts[] = {sigmoid_backward(tn_multiply(to_n, gate(b, 2)), r),
                          sigmoid_backward(change, z), to_n};
    f->to_other = tn_concat(parts, 3, 2);
    parts[2] = tn_multiply(to_n, reset);
    f->to_gates = tn_concat(parts, 3, 2);
    f->kept = tn_sigmoid(z);
}

/* Adds one step of a result's gradient, if it has one. */
static tn_tensor *plus_arriving(const sweep_back *s, tn_tensor *x, size_t result, int64_t step) {
    tn_tensor *gradient = result_gradient(s->b, result);
    return gradient ? tn_add(x, run_of(s, gradient, step, step + 1)) : x;
}

static tn_tensor *times(tn_tensor *gradient, tn_tensor *factor, int64_t index) {
    return chain(gradient, tn_slice(factor, 0, index, index + 1, 1));
}

/* Gives the gradients of the gates' two parts, and moves the carries one step back. */
static void step_back(sweep_back *s, const factors *f, int64_t step, tn_tensor **of_a,
                      tn_tensor **of_b) {
    const int64_t i = step - f->first;
    tn_tensor *hidden = plus_arriving(s, s->carry[0], RECURRENT_HIDDEN, step);
    if (s->is_lstm) {
        tn_tensor *cell = plus_arriving(s, tn_add(s->carry[1], times(hidden, f->to_cell, i)),
                                        RECURRENT_CELLS, step);
        tn_tensor *parts[] = {times(cell, f->to_gates, i), times(hidden, f->to_other, i)};
        *of_a = *of_b = tn_concat(parts, 2, 2);
        s->carry[1] = times(cell, f->kept, i);
    } else {
        *of_a = times(hidden, f->to_other, i);
        *of_b = times(hidden, f->to_gates, i);
    }
    *of_b = plus_arriving(s, *of_b, RECURRENT_FROM_HIDDEN, step);
    s->carry[0] = tn_reshape(
        tn_matmul(tn_reshape(*of_b, TN_SHAPE(s->batch, s->gates * s->units)), s->weights),
        TN_SHAPE(1, s->batch, 1, s->units));
    if (!s->is_lstm) s->carry[0] = tn_add(s->carry[0], times(hidden, f->kept, i));
}

/* Only the steps' gradients and the carries outlive a run. */
static bool run_back(sweep_back *s, int64_t first, int64_t end, tn_tensor **of_a,
                     tn_tensor **of_b) {
    const tn_scope scope = tn_scope_begin();
    if (!scope) return false;
    factors f = {.first = first, .end = end};
    (s->is_lstm ? find_lstm_factors : find_gru_factors)(
        s, run_of(s, s->b->x, first, end),
        run_of(s, result_value(s->b, RECURRENT_FROM_HIDDEN), first, end), &f);
    bool is_whole = true;
    for (int64_t step = end - 1; is_whole && step >= first; step--) {
        step_back(s, &f, step, &of_a[step], &of_b[step]);
        if (of_b[step] != of_a[step]) tn_keep(of_b[step]);
        is_whole = tn_keep(of_a[step]) && s->carry[0] && s->carry[1];
    }
    tn_keep(s->carry[0]);
    if (s->is_lstm) tn_keep(s->carry[1]);
    tn_scope_end(scope);
    return is_whole;
}

static tn_tensor *states_before(const sweep_back *s, int which) {
    tn_tensor *after = result_value(s->b, which ? RECURRENT_CELLS : RECURRENT_HIDDEN);
    tn_tensor *parts[] = {tn_slice(s->b->w, 0, which, which + 1, 1),
                          tn_slice(after, 0, 0, s->steps - 1, 1)};
    return tn_concat(parts, 2, 0);
}

static void gather_gradients(const sweep_back *s, tn_tensor **of_a, tn_tensor **of_b,
                             tn_tensor **gradients) {
    const backward *b = s->b;
    const int64_t rows = s->steps * s->batch;
    tn_tensor *all_a = tn_concat(of_a, (size_t)s->steps, 0);
    tn_tensor *all_b = of_a[0] == of_b[0] ? all_a : tn_concat(of_b, (size_t)s->steps, 0);
    all_b = tn_reshape(all_b, TN_SHAPE(rows, s->gates * s->units));
    gradients[RECURRENT_FROM_INPUT] = tn_reshape(all_a, b->x->shape);
    if (is_wanted(b, RECURRENT_WEIGHTS))
        gradients[RECURRENT_WEIGHTS] = tn_matmul_with(
            tn_reshape(s->before[0], TN_SHAPE(rows, s->units)), all_b, TN_TRANSPOSE_A);
    gradients[RECURRENT_BIAS] = tn_sum(all_b, TN_AXES(0), 0);
    gradients[RECURRENT_START] =
        tn_reshape(tn_concat(s->carry, s->is_lstm ? 2 : 1, 0), b->w->shape);
}

static tn_tensor *transposed_weights(tn_tensor *weights, int64_t steps) {
    const int64_t units = weights->shape.dims[0];
    if (steps < SPACED_STEPS) return tn_transpose(weights);
    const tn_shape gap = TN_SHAPE(0, units % SPACED_WIDTH ? 0 : SPACING);
    return tn_slice(tn_pad(tn_copy(tn_transpose(weights)), TN_SHAPE(0, 0), gap, TN_PAD_CONSTANT, 0),
                    1, 0, units, 1);
}

static bool sweep_sequence(const backward *b, tn_tensor **gradients) {
    sweep_back s = {.b = b,
                    .is_lstm = b->w->shape.dims[0] == 2,
                    .steps = b->x->shape.dims[0],
                    .batch = b->x->shape.dims[1],
                    .units = b->y->shape.dims[0]};
    s.gates = s.is_lstm ? LSTM_GATES : GRU_GATES;
    s.weights = transposed_weights(b->y, s.steps);
    s.before[0] = states_before(&s, 0);
    s.before[1] = s.is_lstm ? states_before(&s, 1) : NULL;
    s.carry[0] = s.carry[1] = tn_zeros(b->x->dtype, TN_SHAPE(1, s.batch, 1, s.units));
    thread_state *thread = current_thread();
    tn_tensor **of_a =
        memory_allocate_array(thread, 2 * (size_t)s.steps, sizeof *of_a, "gradients");
    const int64_t run =
        least(MOST_RUN_STEPS, divide_up(tuned_recurrent_run_elements, s.batch * s.units));
    bool is_whole = of_a && s.carry[0];
    for (int64_t end = s.steps; is_whole && end > 0; end -= run)
        is_whole = run_back(&s, most(0, end - run), end, of_a, of_a + s.steps);
    if (is_whole) gather_gradients(&s, of_a, of_a + s.steps, gradients);
    memory_free(thread, of_a);
    return is_whole;
}

static tn_status all_gradients(const backward *b, tn_tensor *gradients[MAX_RESULTS]) {
    bool is_whole = !b->x->count || sweep_sequence(b, gradients);
    for (size_t i = 0; i < RECURRENT_OPERANDS; i++) {
        if (!b->x->count) gradients[i] = tn_zeros_like(operand_value(b, i));
        is_whole = is_whole &&
                   (gradients[i] || (i == RECURRENT_WEIGHTS && !is_wanted(b, i) && b->x->count));
    }
    return is_whole ? TN_OK : tn_error_code();
}

static tn_tensor *own_gradient(const backward *b) { return gradient_among(b, all_gradients); }

enum { READS = READS_ALL | READS_RESULT };

const rule lstm_rule = {
    {{own_gradient, READS}, {own_gradient, READS}, {own_gradient, READS}, {own_gradient, READS}}};
const rule gru_rule = {
    {{own_gradient, READS}, {own_gradient, READS}, {own_gradient, READS}, {own_gradient, READS}}};
