#include "autodiff/lbfgs/objective.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "autodiff/tape.h"

static tn_tensor *as_vector(tn_tensor *x) {
    return tn_reshape(cast_if_needed(x, TN_F64), TN_SHAPE(tn_elements_of(x)));
}

tn_tensor *flatten(const objective *f, tn_tensor *const *tensors) {
    tn_tensor **vectors = f->function.outputs; /* which may be `tensors` */
    for (size_t i = 0; i < f->function.count; i++) {
        tn_tensor *x = tensors[i]->layout == TN_DENSE ? tensors[i] : tn_to_dense(tensors[i]);
        if (!x) return NULL;
        vectors[i] =
            dtype_in(x->dtype, DTYPES_COMPLEX)
                ? tn_concat((tn_tensor *[]){as_vector(tn_real(x)), as_vector(tn_imag(x))}, 2, 0)
                : as_vector(x);
    }
    return tn_concat(vectors, f->function.count, 0);
}

static tn_tensor *next_part(tn_tensor *x, int64_t *start, const tn_tensor *like) {
    tn_tensor *slice = tn_slice(x, 0, *start, *start + like->count, 1);
    *start += like->count;
    return tn_cast(tn_reshape(slice, like->shape), part_dtype(like->dtype));
}

bool unflatten(const objective *f, tn_tensor *x) {
    int64_t start = 0;
    for (size_t i = 0; i < f->function.count; i++) {
        const tn_tensor *like = f->parameters[i];
        tn_tensor *part = next_part(x, &start, like);
        if (dtype_in(like->dtype, DTYPES_COMPLEX))
            part = tn_complex(part, next_part(x, &start, like));
        f->function.inputs[i] = part;
        if (!part) return false;
    }
    return true;
}

static tn_status check_loss(const objective *f, tn_tape *handle, const tn_tensor *loss) {
    const char *name = f->function.name;
    if (check_dtype(name, "the loss", loss->dtype, DTYPES_FLOAT)) return TN_ERROR_DTYPE;
    if (loss->count != 1)
        return fail(name, TN_ERROR_SHAPE, "the loss is %s, not one number",
                    SHAPE_TEXT(loss->shape));
    if (f->evaluations > 1 || find_record(find_tape(current_thread(), handle, name), loss->id))
        return TN_OK;
    return fail(
        name, TN_ERROR_ARGUMENT,
        "the loss does not depend on the tensors that the function is given; compute it from "
        "those, not from the parameters themselves");
}

static tn_status measure(objective *f, tn_tensor *x, point *p) {
    const user_function *function = &f->function;
    if (!unflatten(f, x)) return tn_error_code();
    p->x = tn_persist(flatten(f, function->inputs));
    tn_tape *recorder = p->x ? tn_tape_begin(function->inputs, function->count) : NULL;
    tn_tensor *loss = recorder ? evaluate(function) : NULL;
    if (!loss || check_loss(f, recorder, loss) ||
        tn_gradients(recorder, loss, function->outputs, function->count))
        return tn_error_code();
    tn_tape_end(recorder);
    p->gradient = tn_persist(flatten(f, function->outputs));
    if (!p->gradient) return tn_error_code();
    tn_tensor *largest =
        p->gradient->count ? tn_max(tn_abs(p->gradient), TN_ALL_AXES, 0) : tn_num(0);
    if (check_dense(function->name, largest) || check_dense(function->name, loss))
        return tn_error_code();
    f->precision = loss->dtype == TN_F64 ? DBL_EPSILON : FLT_EPSILON;
    p->loss = tn_item(loss);
    p->largest_gradient = tn_item(largest);
    return TN_OK;
}

tn_status evaluate_at(objective *f, tn_tensor *x, point *p) {
    thread_state *thread = current_thread();
    const bool is_first = ++f->evaluations == 1;
    const tn_status earlier = thread->error;
    char message[ERROR_MESSAGE_BYTES] = "";
    if (earlier) memcpy(message, thread->message, sizeof message);
    composite c;
    composite_begin(&c, f->function.name);
    const tn_status status = measure(f, x, p);
    composite_end(&c, NULL);
    if (!status && isfinite(p->loss) && isfinite(p->largest_gradient)) return TN_OK;
    const double loss = p->loss;
    forget_point(p);
    if (status && (is_first || status != TN_ERROR_RANGE)) return status;
    if (is_first)
        return fail(f->function.name, TN_ERROR_RANGE, "at the start, the %s is not finite",
                    isfinite(loss) ? "gradient" : "loss");
    /* The search recovers, so the thread's error is again what it was. */
    thread->error = earlier;
    memcpy(thread->message, message, sizeof message);
    p->loss = INFINITY;
    return TN_OK;
}

void forget_point(point *p) {
    tn_release(p->x);
    tn_release(p->gradient);
    *p = (point){0};
}

tn_status dot_product(tn_tensor *a, tn_tensor *b, double *product) {
    tn_tensor *scalar = tn_matmul(a, b);
    const tn_status status = tn_read(scalar, product, sizeof *product);
    tn_release(scalar);
    return status;
}
