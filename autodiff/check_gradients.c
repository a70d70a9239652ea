/* The tape against central differences. Both sides see the result as a vector of real numbers: the
 * real parts of its elements, and then any imaginary ones. */
#include <math.h>
#include <stdio.h>

#include "autodiff/derivative.h"

enum { PLACE_TEXT_BYTES = TN_SHAPE_TEXT_BYTES + 32 };

/* An entry of a Jacobian. A position counts real numbers, as above. */
typedef struct {
    size_t input;
    int64_t input_position, result_position;
    double of_tape, of_differences, error;
} entry;

typedef struct {
    user_function function;
    const tn_tensor *result; /* at the inputs as given */
    entry worst;
} checker;

static bool is_complex(const tn_tensor *x) { return dtype_in(x->dtype, DTYPES_COMPLEX); }
static int64_t real_count(const tn_tensor *x) { return is_complex(x) ? 2 * x->count : x->count; }

static tn_status check_precision(const char *role, const tn_tensor *x) {
    return check_dtype("check_gradients", role, x->dtype, DTYPES_WIDE_FLOAT | DTYPES_COMPLEX);
}

/* The real numbers of `x` as a contiguous f64 vector. */
static tn_tensor *real_numbers(tn_tensor *x) {
    tn_tensor *flat = tn_reshape(x, TN_SHAPE(TN_UNKNOWN));
    if (!flat || !is_complex(x)) return tn_cast(flat, TN_F64);
    return tn_cast(tn_concat((tn_tensor *[]){tn_real(flat), tn_imag(flat)}, 2, 0), TN_F64);
}

/* The real number at a position of a contiguous tensor. */
static void *number_at(const tn_tensor *x, int64_t position) {
    return (char *)element_at(x, position % x->count) +
           position / x->count * (int64_t)dtype_size(part_dtype(x->dtype));
}

static double read_number(const tn_tensor *x, int64_t position) {
    const void *number = number_at(x, position);
    return part_dtype(x->dtype) == TN_F32 ? *(const float *)number : *(const double *)number;
}

/* The result's real numbers with one of an input's moved to `*value`, which is rounded to fit. */
static tn_tensor *evaluate_moved(checker *c, size_t input, int64_t position, double *value) {
    user_function *f = &c->function;
    tn_tensor *given = f->inputs[input];
    tn_tensor *moved = tn_copy(given);
    if (!moved) return NULL;
    if (part_dtype(moved->dtype) == TN_F32)
        *(float *)number_at(moved, position) = (float)*value;
    else
        *(double *)number_at(moved, position) = *value;
    *value = read_number(moved, position);
    f->inputs[input] = moved;
    tn_tensor *result = evaluate(f);
    f->inputs[input] = given;
    if (result &&
        (result->dtype != c->result->dtype || !same_shape(&result->shape, &c->result->shape)))
        return REFUSE(f->name, TN_ERROR_SHAPE, "the function gave %s %s, and then %s %s",
                      tn_dtype_name(c->result->dtype), SHAPE_TEXT(c->result->shape),
                      tn_dtype_name(result->dtype), SHAPE_TEXT(result->shape));
    return real_numbers(result);
}

/* A step near the cube root of the precision balances truncation against rounding. */
static bool compare_column(checker *c, size_t input, int64_t position) {
    const tn_tensor *x = c->function.inputs[input];
    const tn_tensor *jacobian = c->function.outputs[input];
    const bool is_single = part_dtype(x->dtype) == TN_F32 || part_dtype(c->result->dtype) == TN_F32;
    const double middle = read_number(x, position);
    const double step = (is_single ? 0x1p-8 : 0x1p-18) * fmax(1, fabs(middle));
    double high = middle + step;
    double low = middle - step;
    const tn_tensor *above = evaluate_moved(c, input, position, &high);
    const tn_tensor *below = above ? evaluate_moved(c, input, position, &low) : NULL;
    if (!below) return false;
    const int64_t top = position / x->count * jacobian->count + position % x->count;
    for (int64_t row = 0; row < above->count; row++) {
        const double tape = read_number(jacobian, top + row * x->count);
        const double slope = (read_number(above, row) - read_number(below, row)) / (high - low);
        double error = fabs(tape - slope) / fmax(1, fmax(fabs(tape), fabs(slope)));
        if (isnan(error)) error = INFINITY;
        if (error > c->worst.error) c->worst = (entry){input, position, row, tape, slope, error};
    }
    return true;
}

static bool find_worst(checker *c) {
    user_function *f = &c->function;
    for (size_t i = 0; i < f->count; i++) {
        f->inputs[i] = made_contiguous(f->inputs[i]);
        if (!f->inputs[i] || check_precision("an input", f->inputs[i])) return false;
    }
    tn_tape *tape = tn_tape_begin(f->inputs, f->count);
    tn_tensor *result = tape ? evaluate(f) : NULL;
    c->result = result;
    if (!result || check_precision("the result", result) ||
        !find_jacobians(f, tape, real_numbers(result)))
        return false;
    tn_tape_end(tape);
    bool going = true;
    for (size_t i = 0; i < f->count; i++) {
        for (int64_t position = 0; going && position < real_count(f->inputs[i]); position++) {
            composite column;
            composite_begin(&column, f->name);
            going = compare_column(c, i, position);
            composite_end(&column, NULL);
        }
    }
    return going;
}

/* Such as "[1, 2]" or "[1, 2] (imaginary part)". */
static const char *place_text(const tn_tensor *x, int64_t position, char *buffer) {
    tn_shape index = x->shape;
    for (int64_t axis = index.rank - 1, rest = position; axis >= 0; rest /= x->shape.dims[axis--])
        index.dims[axis] = rest % x->shape.dims[axis];
    const char *part = position < x->count ? " (real part)" : " (imaginary part)";
    (void)snprintf(buffer, PLACE_TEXT_BYTES, "%s%s", SHAPE_TEXT(index), is_complex(x) ? part : "");
    return buffer;
}

static tn_status judge(checker *c, double tolerance) {
    const user_function *f = &c->function;
    if (!(tolerance >= 0))
        return fail(f->name, TN_ERROR_ARGUMENT, "the tolerance is %g", tolerance);
    if (!find_worst(c)) return tn_error_code();
    const entry *worst = &c->worst;
    if (worst->error <= tolerance) return TN_OK;
    char of_input[PLACE_TEXT_BYTES];
    char of_result[PLACE_TEXT_BYTES];
    return fail(f->name, TN_ERROR_RANGE,
                "input %zu at %s, result at %s: the tape gives %.9g, and central differences %.9g",
                worst->input, place_text(f->inputs[worst->input], worst->input_position, of_input),
                place_text(c->result, worst->result_position, of_result), worst->of_tape,
                worst->of_differences);
}

tn_status tn_check_gradients(tn_tensor *const *inputs, size_t count, tn_tensor_fn function,
                             void *user, double tolerance) {
    STANDARD_FLOAT_MODE;
    thread_state *thread = current_thread();
    pause_observers(thread);
    checker c = {.result = NULL};
    const bool ready =
        function_begin(&c.function, "check_gradients", inputs, count, function, user);
    const tn_status status = ready ? judge(&c, tolerance) : thread->error;
    function_end(&c.function, NULL);
    resume_observers(thread);
    return status;
}
