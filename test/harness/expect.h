/* Short ways to make tensors and to assert on them, for refusals and hand-written tests. */
#ifndef TEST_EXPECT_H
#define TEST_EXPECT_H

#include "array.h"
#include "suite.h"

typedef struct {
    const char *file;
    int line;
    const char *text;
} Origin;

typedef struct {
    const Value *at;
    int count;
} ValueList;

#define ORIGIN(text) ((Origin){__FILE__, __LINE__, text})
#define VALUES(...) ((ValueList){(Value[]){__VA_ARGS__}, COUNT_OF(((Value[]){__VA_ARGS__}))})

/* Tensors from row-major values, which are rounded to the dtype, and tensors of ones. */
#define TENSOR(dtype, shape, ...) tensor_from_list(dtype, shape, VALUES(__VA_ARGS__))
#define VECTOR(dtype, ...) TENSOR(dtype, TN_SHAPE(VALUES(__VA_ARGS__).count), __VA_ARGS__)
#define SCALAR(dtype, value) TENSOR(dtype, TN_SCALAR, value)
#define ONES(dtype, ...) tn_full(dtype, TN_SHAPE(__VA_ARGS__), 1)

/* `x` holds these row-major values: exactly once they are rounded to its dtype, or within an
 * absolute tolerance. NaN matches NaN. */
#define EXPECT_VALUES(x, ...) expect_values(ORIGIN(#x), x, 0, VALUES(__VA_ARGS__))
#define EXPECT_NEAR(x, tolerance, ...) expect_values(ORIGIN(#x), x, tolerance, VALUES(__VA_ARGS__))
#define EXPECT_TYPE(x, dtype, shape) expect_type(ORIGIN(#x), x, dtype, shape)

/* The dtypes, shapes and bits are equal, NaN payloads aside. */
#define EXPECT_SAME(x, y) expect_same(ORIGIN(#x), x, y)

#define EXPECT_OK(call) ck_assert_msg((call) == TN_OK, "%s: %s", #call, tn_error_message())

/* `call` returns NULL or `status`, and sets that error. The message starts with the name of the
 * function called, or else of the record, and holds `fragment`. The error is then cleared. */
#define REFUSES(call, status, fragment)                                                            \
    (tn_error_clear(), _Generic((call), tn_status                                                  \
                                : expect_failed_status, default                                    \
                                : expect_no_handle)(ORIGIN(#call), call, status, fragment))

/* The pending error has that status and holds `fragment`. It is then cleared. */
#define EXPECT_ERROR(status, fragment) expect_error(ORIGIN("the error"), status, fragment)

tn_tensor *tensor_from_list(tn_dtype dtype, tn_shape shape, ValueList values);
void expect_values(Origin origin, tn_tensor *x, Real tolerance, ValueList values);
void expect_type(Origin origin, tn_tensor *x, tn_dtype dtype, tn_shape shape);
void expect_same(Origin origin, tn_tensor *x, tn_tensor *y);
void expect_error(Origin origin, tn_status status, const char *fragment);
void expect_no_handle(Origin origin, const void *handle, tn_status status, const char *fragment);
void expect_failed_status(Origin origin, tn_status returned, tn_status status,
                          const char *fragment);

/* The gradient of the tape's one source. */
tn_tensor *gradient_of(tn_tape *tape, tn_tensor *target);

/* Switches to the nth ISA that the machine runs, or returns false if there are not that many. */
bool use_nth_isa(int n);

/* The calls between these two must keep to the stack that the library promises. */
void paint_stack(void);
void verify_stack(void);

/* Rounds upwards, flushes subnormals, shortens long double and traps the exceptions `traps`, as far
 * as the processor can; and goes back to the default. The modes' bits are for comparing. */
void set_odd_float_modes(int traps);
void reset_float_modes(void);
uint64_t float_mode_bits(void);

/* Runs `function` to its end on a thread of its own, where no scope is open. */
void on_new_thread(void *(*function)(void *), void *argument);

/* Runs `attempt` in a scope with the first allocation failing, then the second, and so on until it
 * meets no failure; each fails once, and then for good. `attempt` returns whether it succeeded, and
 * checks its own answer. A failure must be TN_ERROR_MEMORY, and no block may stay allocated.
 * Returns the number of allocations in an undisturbed run. */
int fail_each_allocation(bool (*attempt)(void *context), void *context);

/* Lifts the failures for the rest of this attempt, so that it can check its answer. */
void stop_failing_allocations(void);

#endif
