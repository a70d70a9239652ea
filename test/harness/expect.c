/* Failure messages, and the assertions of expect.h. */
#include <pthread.h>
#include <stdarg.h>

#include "internal.h"

enum { MESSAGE_SIZE = 2048, TEXT_SIZE = 300 };

void fail_from(Origin origin, const char *format, ...) {
    char message[MESSAGE_SIZE] = "";
    FILE *stream = fmemopen(message, sizeof message - 1, "w");
    if (origin.text) fprintf(stream, "%s: ", origin.text);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stream, format, arguments);
    va_end(arguments);
    describe_trial(stream);
    (void)fclose(stream);
    _ck_assert_failed(origin.file, origin.line, "", "%s", message);
    abort();
}

const char *dims_text(const int64_t *dims, int64_t rank) {
    char *text = host_alloc(TEXT_SIZE), *end = stpcpy(text, "[");
    for (int i = 0; i < rank; i++) end += sprintf(end, "%s%" PRId64, i ? ", " : "", dims[i]);
    strcpy(end, "]");
    return text;
}

const char *value_text(Value x) {
    char *text = host_alloc(TEXT_SIZE);
    int length = sprintf(text, "%.20Lg", creall(x));
    if (cimagl(x) != 0 || signbit(cimagl(x))) sprintf(text + length, "%+.20Lgi", cimagl(x));
    return text;
}

tn_tensor *tensor_from_list(tn_dtype dtype, tn_shape shape, ValueList values) {
    Array array = host_array(dtype, shape);
    if (array.count != values.count)
        FAIL("%d values for %" PRId64 " elements", values.count, array.count);
    for (int i = 0; i < values.count; i++) array.at[i] = round_in(dtype, values.at[i]);
    return tensor_of(&array);
}

static void expect_tensor(Origin origin, tn_tensor *x) {
    if (!x) fail_from(origin, "NULL: %s", tn_error_message());
}

void expect_values(Origin origin, tn_tensor *x, Real tolerance, ValueList values) {
    expect_tensor(origin, x);
    Array got = array_of(x);
    if (got.count != values.count)
        fail_from(origin, "%" PRId64 " elements, expected %d", got.count, values.count);
    for (int i = 0; i < values.count; i++) {
        Value wanted =
            among(got.dtype, INEXACTS) ? round_in(got.dtype, values.at[i]) : values.at[i];
        if (same_value(got.at[i], wanted) || cabsl(got.at[i] - wanted) <= tolerance) continue;
        fail_from(origin, "element %d is %s, expected %s", i, value_text(got.at[i]),
                  value_text(wanted));
    }
}

void expect_type(Origin origin, tn_tensor *x, tn_dtype dtype, tn_shape shape) {
    expect_tensor(origin, x);
    tn_shape got = tn_shape_of(x);
    if (tn_dtype_of(x) == dtype && shapes_match(got, shape)) return;
    fail_from(origin, "%s %s, expected %s %s", tn_dtype_name(tn_dtype_of(x)),
              dims_text(got.dims, got.rank), tn_dtype_name(dtype),
              dims_text(shape.dims, shape.rank));
}

void expect_same(Origin origin, tn_tensor *x, tn_tensor *y) {
    expect_tensor(origin, y);
    expect_type(origin, x, tn_dtype_of(y), tn_shape_of(y));
    Packed a = pack_tensor(x), b = pack_tensor(y);
    int64_t i = first_difference(&a, &b);
    if (i >= 0)
        fail_from(origin, "element %" PRId64 " is %s, expected %s", i, value_text(packed_at(&a, i)),
                  value_text(packed_at(&b, i)));
}

void expect_error(Origin origin, tn_status status, const char *fragment) {
    if (tn_error_code() != status || !strstr(tn_error_message(), fragment))
        fail_from(origin, "status %d \"%s\", expected status %d and \"%s\"", tn_error_code(),
                  tn_error_message(), status, fragment);
    tn_error_clear();
}

static void expect_named_error(Origin origin, tn_status status, const char *fragment) {
    const char *message = tn_error_message(), *name = NULL;
    if (current_record()) name = current_record()->name;
    if (strncmp(origin.text, "tn_", 3) == 0) name = origin.text + 3;
    if (name) {
        size_t length = strcspn(name, "(");
        if (strncmp(message, name, length) != 0 || message[length] != ':')
            fail_from(origin, "\"%s\" does not start with \"%.*s:\"", message, (int)length, name);
    }
    expect_error(origin, status, fragment);
}

void expect_no_handle(Origin origin, const void *handle, tn_status status, const char *fragment) {
    if (handle) fail_from(origin, "succeeded, expected status %d", status);
    expect_named_error(origin, status, fragment);
}

void expect_failed_status(Origin origin, tn_status returned, tn_status status,
                          const char *fragment) {
    if (returned != status)
        fail_from(origin, "returned %d \"%s\", expected %d", returned, tn_error_message(), status);
    expect_named_error(origin, status, fragment);
}

tn_tensor *gradient_of(tn_tape *tape, tn_tensor *target) {
    tn_tensor *gradient = NULL;
    EXPECT_OK(tn_gradients(tape, target, &gradient, 1));
    return gradient;
}

bool use_nth_isa(int n) {
    static const char *const names[] = {"avx512", "avx2", "neon", "portable"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (tn_set_isa(names[i]) != TN_OK)
            tn_error_clear();
        else if (n-- == 0)
            return true;
    }
    tn_set_isa(NULL);
    return false;
}

void on_new_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0) FAIL("cannot start a thread");
    pthread_join(thread, NULL);
}
