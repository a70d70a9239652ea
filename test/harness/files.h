/* Making and reading files, for the suites of libtenon_io. */
#ifndef TEST_FILES_H
#define TEST_FILES_H

#include "harness.h"

/* Moves into an empty folder, which is removed unless the test fails. */
void enter_scratch_folder(void);

void write_file(const char *path, const void *data, size_t bytes);

/* The file's bytes and a NUL, to `free`. */
char *read_file(const char *path, size_t *bytes);

/* How many files the folder has, hidden ones included. */
int count_files(const char *folder);

/* Saves one tensor under the name "x". */
tn_status save_x(const char *path, tn_tensor *x);

/* One entry, from a bundle that is freed before it returns. */
tn_tensor *load_entry(const char *path, const char *name);

/* 0, 1, 2 and so on, modulo 127, for any dtype. A quantized one gets the range [-0.1, 127.3]. */
tn_tensor *counting(tn_dtype dtype, tn_shape shape);

#endif
