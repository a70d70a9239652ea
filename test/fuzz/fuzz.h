/* What the libFuzzer targets share. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tenon.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* On the tensors of one input, in bytes. */
enum { MEMORY_LIMIT = 1 << 20 };

/* Each target defines this. It gives back whatever it takes. */
void try_input(const uint8_t *data, size_t size);

/* Ends the run with a finding, unless `condition` holds. */
#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
void require(bool holds, const char *condition, const char *file, int line);

/* With fused scopes, memory may run out in any call that forces work, and under another name. Even
 * a write that succeeds may lose the waiting calls that read the old values. */
extern bool memory_may_fail_late;
bool is_late_failure(void);

/* But for a late failure, an error is set exactly if the call `failed`, and names `function`.
 * Clears it. */
void check_outcome(const char *function, bool failed);

/* The dense tensor's elements can all be read, and are valid. */
void check_elements(tn_tensor *x);

/* Hands `reader` the bytes as a file with that extension, which it must not leave open. */
void try_file(const char *extension, const uint8_t *data, size_t size,
              void (*reader)(const char *path));

/* Reads all that the file holds. */
void read_bundle(const char *path);

#endif
