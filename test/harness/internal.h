/* What the parts of the harness share. */
#ifndef TEST_INTERNAL_H
#define TEST_INTERNAL_H

#include <inttypes.h>
#include <stdio.h>

#include "harness.h"

/* expect.c. A failure names the trial in progress. Unlike ck_assert, checks that end in FAIL cost
 * no system call when they pass. */
#define FAIL(...) fail_from(ORIGIN(NULL), __VA_ARGS__)
__attribute__((format(printf, 2, 3))) _Noreturn void fail_from(Origin origin, const char *format,
                                                               ...);
const char *dims_text(const int64_t *dims, int64_t rank);
const char *value_text(Value x);

/* suite.c */
_Noreturn void harness_limit(const char *name);

/* array.c */
typedef struct HostBlock HostBlock;
HostBlock *host_mark(void);
void host_free_since(HostBlock *mark);

/* Row-major elements in their dtype's own encoding. */
typedef struct {
    tn_dtype dtype;
    tn_shape shape;
    size_t bytes;
    char *data;
} Packed;

Packed pack_array(const Array *array);
Packed pack_tensor(tn_tensor *x);
Value packed_at(const Packed *packed, int64_t position);

/* layout.c */
typedef enum {
    OWNED,
    CONTIGUOUS,
    PERMUTED,
    STEPPED,
    REVERSED,
    ZERO_STRIDE,
    MIXED,
    LAYOUT_COUNT
} Layout;

typedef struct {
    tn_tensor *tensor;
    int64_t strides[TN_MAX_RANK];
    char *memory, *snapshot; /* the wrapped bytes with their padding, and a copy; NULL if OWNED */
    size_t bytes;
} Placed;

Placed place_operand(const Array *array, const Packed *packed, Layout layout);
bool is_untouched(const Placed *placed, const Packed *packed);

/* draw.c */
uint64_t draw_bits(Trial *t);
Value draw_value(Trial *t, tn_dtype dtype, Domain domain);
Layout draw_layout(Trial *t);
void repeat_along_an_axis(Trial *t, Array *array);

/* elementwise.c */
int form_arity(const Record *record);
bool has_scalar_reference(const Record *record);
bool is_elementwise(const Record *record);
void draw_broadcast_operands(Trial *t);
void map_scalar_reference(Trial *t);

/* trial.c */
typedef struct {
    int count;
    Packed at[MAX_OPERANDS];
} PackedList;

_Static_assert(MAX_RESULTS <= MAX_OPERANDS, "lists of operands also hold results");

tn_dtype main_dtype(const Record *record);
int rounds_of(const Record *record);

/* Trials run one at a time. Ending one frees its tensors and host memory. */
Trial *begin_blank_trial(const Record *record, tn_dtype dtype, TrialSize size, int round);
Trial *begin_trial(const Record *record, tn_dtype dtype, TrialSize size, int round);
void end_trial(void);
const Record *current_record(void);
void describe_trial(FILE *stream);

void run_reference(Trial *t);
PackedList pack_operands(const Trial *t);
void place_operands(Trial *t, const PackedList *packed, Layout layout, tn_tensor **x);

/* Calls the op on operands in that layout, and checks that it leaves them alone. */
PackedList run_op(Trial *t, const PackedList *operands, Layout layout);

/* verify.c */
bool same_value(Value x, Value y);
int64_t first_difference(const Packed *a, const Packed *b);
void verify_results(const Trial *t, const PackedList *results);
void verify_same_bits(const PackedList *a, const PackedList *b, const char *between);

/* derivative.c. The trial's op as a function of tensors, or the vector-Jacobian product of such a
 * function. That takes the inner function's inputs and then a seed for each of its outputs, and
 * gives a gradient for each watched input. */
enum { MAX_INPUTS = MAX_OPERANDS + 2 * MAX_RESULTS };

typedef struct Function Function;
struct Function {
    Trial *trial;
    const Function *inner;
    unsigned watched;
    const char *backward_isa; /* if set, the ISA to switch to between the two passes */
    int input_count, output_count;
    Array inputs[MAX_INPUTS], outputs[MAX_INPUTS]; /* outputs have only dtypes and shapes */
};

Function op_function(Trial *t);
Function vjp_function(const Function *inner, unsigned watched);
bool evaluate_function(const Function *f, tn_tensor **x, tn_tensor **y);
unsigned float_operands(const Trial *t);
unsigned differentiable_operands(const Trial *t, int order);

/* The tests of one record, each in the file of its name. */
void test_values(const Record *record);
void test_float_modes(const Record *record);
void test_fused(const Record *record);
void test_threads(const Record *record);
void test_special_values(const Record *record);
void test_gradients(const Record *record);
void test_refusals(const Record *record);
void test_allocation_failures(const Record *record);

#endif
