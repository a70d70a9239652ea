/* The API fuzzer reads its input as a program: each step picks a call, and draws its arguments. The
 * program keeps the rules of ownership and passes arrays of the stated length. All else is free. */
#ifndef TEST_FUZZ_API_H
#define TEST_FUZZ_API_H

#include "test/fuzz/fuzz.h"

enum { MAX_LIST = 4 };

/* input.c: plain values. Most are small and valid, and the rest are at the edges. */
void begin_input(const uint8_t *data, size_t size);
bool input_is_over(void);
unsigned below(unsigned bound);
bool rarely(void);
int64_t integer(void);
int64_t dimension(void);
int axis(void);
double number(void);
double fraction(void);
unsigned flags(unsigned that_apply);
tn_dtype dtype(void);
tn_dtype quantized_dtype(void);
tn_shape shape(void);
tn_shape small_shape(int64_t rank);
tn_axes axes(void);
tn_rng *stream(void);
#define PICK(table) ((table)[below(COUNT_OF(table))])

/* operands.c: tensors that last for one step. Any of them may also be a held tensor, or NULL. */
typedef struct {
    tn_tensor *at[MAX_LIST];
    size_t count;
} tensor_list;

/* Takes `x` over. One that could not be made is a NULL argument, with no error pending. */
tn_tensor *for_this_step(tn_tensor *x);
tn_tensor *fresh(tn_dtype type, tn_shape dims);
tn_tensor *operand(void);
tn_tensor *shaped(tn_dtype type, tn_shape dims);
tn_tensor *like(tn_tensor *x);
tn_tensor *beside(tn_tensor *x, tn_shape dims);
tn_tensor *indices(tn_shape dims, int64_t bound);
tensor_list operands_like(tn_tensor *x);
void release_operands(void);
/* The size of an axis, and the last axes; or something small where `x` has none. */
int64_t size_along(tn_tensor *x, int along);
tn_shape last_axes(tn_tensor *x, int64_t count);

/* state.c: the tensors, scopes and tapes that last between steps. */
tn_tensor *held(void);
void hold(tn_tensor *x);
/* Check the outcome of a call. `made` holds its result; so does `filled`, or wants NULLs. */
void made(const char *function, tn_tensor *result);
bool done(const char *function, tn_status status);
void filled(bool succeeded, tn_tensor **outputs, size_t count);
#define MAKE(function, ...) made(#function, tn_##function(__VA_ARGS__))
#define DO(function, ...) done(#function, tn_##function(__VA_ARGS__))
void end_state(void);

/* A function in a table, with its name. */
#define ROW(name)                                                                                  \
    { #name, tn_##name }

/* A step is given one operand, and draws the rest. */
typedef void step(tn_tensor *x);
step step_owners, step_tapes, step_settings;                                    /* state.c */
step step_unary, step_binary, step_reduction, step_along_axis, step_segments;   /* tables.c */
step step_make, step_view, step_join, step_index, step_layout, step_write;      /* arrange.c */
step step_read, step_shape, step_dlpack;                                        /* arrange.c */
step step_choose, step_product, step_clip, step_quantized, step_bins;           /* compute.c */
step step_callback;                                                             /* compute.c */
step step_fourier, step_rearrange, step_search, step_statistics, step_samplers; /* arrays.c */
step step_layer;                                                                /* layers.c */
step step_image;                                                                /* images.c */
step step_optimizer, step_schedule, step_files;                                 /* train.c */
step step_linalg, step_contraction;                                             /* linalg.c */
void end_training(void);

#endif
