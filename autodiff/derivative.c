/* Jacobians, and products with them and with Hessians, from tapes and public ops. */
#include "autodiff/derivative.h"

#include "autodiff/rule.h"

bool function_begin(user_function *f, const char *name, tn_tensor *const *inputs, size_t count,
                    tn_tensor_fn callback, void *user) {
    *f = (user_function){.name = name, .callback = callback, .user = user, .count = count};
    composite_begin(&f->scope, name);
    if (!inputs || !count || !callback) {
        fail(name, TN_ERROR_ARGUMENT, "the %s",
             !callback ? "function is NULL"
             : count   ? "list of inputs is NULL"
                       : "list of inputs is empty");
        return false;
    }
    f->inputs = memory_allocate_array(f->scope.thread, count, 2 * sizeof(tn_tensor *), name);
    if (!f->inputs) return false;
    f->outputs = f->inputs + count;
    for (size_t i = 0; i < count; i++) {
        f->inputs[i] = alias(inputs[i]);
        if (!f->inputs[i] || check_dtype(name, "an input", f->inputs[i]->dtype, DTYPES_INEXACT))
            return false;
    }
    return true;
}

tn_tensor *function_end(user_function *f, tn_tensor *result) {
    memory_free(f->scope.thread, f->inputs);
    return composite_end(&f->scope, result);
}

tn_tensor *evaluate(const user_function *f) {
    composite c;
    callback_begin(&c);
    tn_tensor *result = f->callback(f->inputs, f->count, f->user);
    result = callback_end(&c, result, "the function", "");
    return result && !check_dtype(f->name, "the result", result->dtype, DTYPES_INEXACT) ? result
                                                                                        : NULL;
}

/* Ends a helper that has an output array. `kept` is an input array that a failure leaves alone. */
static tn_status finish(user_function *f, bool done, tn_tensor *const *kept, tn_tensor **outputs) {
    deliver_results(done ? f->outputs : NULL, f->count, kept, outputs);
    function_end(f, NULL);
    return done ? TN_OK : tn_error_code();
}

/* Replaces outputs that are indexed slices by their dense equivalents. */
static bool make_outputs_dense(const user_function *f) {
    for (size_t i = 0; i < f->count; i++) {
        tn_tensor *gradient = f->outputs[i];
        if (gradient->layout == TN_DENSE) continue;
        f->outputs[i] = tn_to_dense(gradient);
        tn_release(gradient);
        if (!f->outputs[i]) return false;
    }
    return true;
}

/* rows[i * n + j] receives the gradient of element j of n in input i. Each seed is a window on one
 * vector of zeros with a 1 in its middle. */
static bool find_rows(const user_function *f, tn_tape *tape, tn_tensor *target, tn_tensor **rows) {
    const int64_t n = target->count;
    if (!n) return true;
    tn_tensor *spike = tn_pad(tn_ones(target->dtype, TN_SHAPE(1)), TN_SHAPE(n - 1), TN_SHAPE(n - 1),
                              TN_PAD_CONSTANT, 0);
    for (int64_t j = 0; j < n; j++) {
        tn_tensor *window = tn_slice(spike, 0, n - 1 - j, 2 * n - 1 - j, 1);
        tn_tensor *seed = tn_reshape(window, target->shape);
        if (tn_vjp(tape, target, seed, f->outputs, f->count) || !make_outputs_dense(f))
            return false;
        tn_release(window);
        tn_release(seed);
        for (size_t i = 0; i < f->count; i++) rows[(int64_t)i * n + j] = f->outputs[i];
    }
    return true;
}

static tn_tensor *join_rows(const user_function *f, const tn_tensor *target, const tn_tensor *input,
                            tn_tensor *const *rows) {
    tn_shape shape = target->shape;
    if (append_dims(f->name, &shape, &input->shape, 0, input->shape.rank)) return NULL;
    if (!target->count) return tn_zeros(input->dtype, shape);
    const size_t n = (size_t)target->count;
    tn_tensor *joined = input->shape.rank ? tn_concat(rows, n, 0) : tn_stack(rows, n, 0);
    for (size_t j = 0; j < n; j++) tn_release(rows[j]);
    return tn_reshape(joined, shape);
}

bool find_jacobians(const user_function *f, tn_tape *tape, tn_tensor *target) {
    if (!target) return false;
    tn_tensor **rows = memory_allocate_array(f->scope.thread, (size_t)target->count,
                                             f->count * sizeof(tn_tensor *), f->name);
    bool going = rows && find_rows(f, tape, target, rows);
    for (size_t i = 0; going && i < f->count; i++) {
        f->outputs[i] = join_rows(f, target, f->inputs[i], rows + i * (size_t)target->count);
        going = f->outputs[i];
    }
    memory_free(f->scope.thread, rows);
    return going;
}

static bool has_room(const user_function *f, tn_tensor **outputs) {
    if (!outputs) fail(f->name, TN_ERROR_ARGUMENT, "the array of outputs is NULL");
    return outputs;
}

tn_status tn_jacobian(tn_tensor *const *inputs, size_t count, tn_tensor_fn function, void *user,
                      tn_tensor **jacobians) {
    user_function f;
    const bool ready =
        function_begin(&f, "jacobian", inputs, count, function, user) && has_room(&f, jacobians);
    tn_tape *tape = ready ? tn_tape_begin(f.inputs, count) : NULL;
    return finish(&f, tape && find_jacobians(&f, tape, evaluate(&f)), inputs, jacobians);
}

static tn_status check_vectors(const user_function *f, tn_tensor *const *vectors) {
    if (!vectors) return fail(f->name, TN_ERROR_ARGUMENT, "the list of vectors is NULL");
    for (size_t i = 0; i < f->count; i++) {
        const tn_tensor *v = vectors[i];
        const tn_tensor *x = f->inputs[i];
        const tn_status status = check_dense(f->name, v);
        if (status) return status;
        if (v->dtype != x->dtype || !same_shape(&v->shape, &x->shape))
            return fail(f->name, v->dtype == x->dtype ? TN_ERROR_SHAPE : TN_ERROR_DTYPE,
                        "vector %zu is %s %s, and its input %s %s", i, tn_dtype_name(v->dtype),
                        SHAPE_TEXT(v->shape), tn_dtype_name(x->dtype), SHAPE_TEXT(x->shape));
    }
    return TN_OK;
}

/* The real inner product of `outputs` and the vectors, whose gradient in each output is its vector.
 */
static tn_tensor *pair_with(const user_function *f, tn_tensor *const *vectors) {
    if (!make_outputs_dense(f)) return NULL;
    tn_tensor *total = NULL;
    for (size_t i = 0; i < f->count; i++) {
        tn_tensor *term = real_inner_product(f->outputs[i], vectors[i]);
        total = i ? tn_add(total, term) : term;
    }
    return total;
}

/* The backward pass is linear in its seed u, and the gradient of <J'u, v> in u is Jv. */
static tn_tensor *push_forward(const user_function *f, tn_tensor *const *vectors) {
    tn_tape *of_inputs = tn_tape_begin(f->inputs, f->count);
    tn_tensor *result = of_inputs ? evaluate(f) : NULL;
    tn_tensor *seed = tn_ones_like(result);
    tn_tape *of_seed = tn_tape_begin(&seed, 1);
    if (!of_seed || tn_vjp(of_inputs, result, seed, f->outputs, f->count)) return NULL;
    tn_tape_end(of_inputs);
    tn_tensor *product = NULL;
    tn_gradients(of_seed, pair_with(f, vectors), &product, 1);
    return product;
}

tn_tensor *tn_jvp(tn_tensor *const *inputs, tn_tensor *const *vectors, size_t count,
                  tn_tensor_fn function, void *user) {
    user_function f;
    const bool ready =
        function_begin(&f, "jvp", inputs, count, function, user) && !check_vectors(&f, vectors);
    return function_end(&f, ready ? push_forward(&f, vectors) : NULL);
}

/* The Hessian is symmetric, so Hv is the gradient of <gradient, v>. */
static bool multiply_by_hessian(const user_function *f, tn_tensor *const *vectors) {
    tn_tape *outer = tn_tape_begin(f->inputs, f->count);
    tn_tape *inner = outer ? tn_tape_begin(f->inputs, f->count) : NULL;
    if (!inner || tn_gradients(inner, evaluate(f), f->outputs, f->count)) return false;
    tn_tape_end(inner);
    return !tn_gradients(outer, pair_with(f, vectors), f->outputs, f->count) &&
           make_outputs_dense(f);
}

tn_status tn_hvp(tn_tensor *const *inputs, tn_tensor *const *vectors, size_t count,
                 tn_tensor_fn function, void *user, tn_tensor **products) {
    user_function f;
    const bool done = function_begin(&f, "hvp", inputs, count, function, user) &&
                      has_room(&f, products) && !check_vectors(&f, vectors) &&
                      multiply_by_hessian(&f, vectors);
    return finish(&f, done, products == vectors ? vectors : inputs, products);
}
